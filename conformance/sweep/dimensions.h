// The free dimensions of a problem, by which it is grown, drawn at random and shrunk.
//
//   const Dimensions dimensions(problem);  // "gemm a=4x8 b=6x8 transpose_b=1 bias=6"
//   dimensions.names();                    // {"m", "n", "k"}
//   dimensions.extents();                  // {4, 6, 8}
//   dimensions.Resized({1, 5, 3});         // "gemm a=1x3 b=5x3 transpose_b=1 bias=5"
//
// The names are those of shape_rules.h. Extents that it does not explain, such as those of a user's
// operator, change together where they are equal and the operator ties them.

#ifndef TESSERA_CONFORMANCE_SWEEP_DIMENSIONS_H_
#define TESSERA_CONFORMANCE_SWEEP_DIMENSIONS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "conformance/sweep/shape_rules.h"
#include "core/ops/problem.h"

namespace tessera::conformance {

// What becomes of dense rows whose length changes. They stay dense with kTight. With kSameAlignment
// they are padded, so that they stay aligned as they were.
enum class Pitch { kTight, kSameAlignment };

class Dimensions {
 public:
  explicit Dimensions(Problem problem);

  // A name that stands for several axes, such as `batch`, repeats. Unnamed dimensions come last,
  // with empty names, and are above 1. Attributes that size a tensor, such as `groups`, are here
  // too.
  const std::vector<std::string>& names() const { return names_; }
  const Dims& extents() const { return extents_; }
  // What an extent must be a multiple of, while the others stay: the groups, for channels.
  int64_t step(size_t dimension) const;

  // Each tensor keeps its order of axes, its gaps, their alignment, its broadcasts and a scale for
  // each channel. None if the operator refuses the result.
  std::optional<Problem> Resized(const Dims& extents, Pitch pitch = Pitch::kTight) const {
    return Resized(problem_, extents, pitch);
  }
  // For a problem with the same slots and shapes, and other types, strides or attributes.
  std::optional<Problem> Resized(const Problem& like, const Dims& extents,
                                 Pitch pitch = Pitch::kTight) const;

 private:
  // An input whose extents are its pattern's, on the axes that `follows` marks, innermost first.
  struct Follower {
    std::string slot;
    absl::string_view pattern;
    std::vector<bool> follows;
  };
  // The problem's `number`-th extent is `multiple` times an unnamed dimension.
  struct Tie {
    size_t dimension = 0;
    size_t number = 0;
    int64_t multiple = 1;
  };

  void AddNamed(const std::string& name);
  void AddUnnamed(Dims unexplained);
  Names ValuesOf(const Dims& extents) const;

  Problem problem_;
  Names values_;
  bool units_are_outputs_ = false;
  std::vector<std::string> names_;
  Dims extents_;
  std::vector<Follower> followers_;
  std::vector<Tie> ties_;
};

// For edits that the operator may refuse, where the reason does not matter.
inline std::optional<Problem> IfOk(absl::StatusOr<Problem> problem) {
  return problem.ok() ? std::optional(*std::move(problem)) : std::nullopt;
}

// The problem's tensors under other attributes, with the outputs that these give.
std::optional<Problem> WithAttributes(const Problem& problem, const Operator& op,
                                      Pitch pitch = Pitch::kTight);

// Repeats `scales` until each channel of the slot has one, if the operator allows that.
Problem WithChannelScales(Problem problem, const std::string& slot,
                          const std::vector<float>& scales);

// Kernels are specialised to the powers of two, up to this, that divide an extent.
inline constexpr int64_t kSpecialisedDivisor = 16;

// The nearest number to `wanted`, upwards or downwards, that is above 1 and is divided by the same
// powers of two as `extent`, up to kSpecialisedDivisor. Kernels treat the two alike.
int64_t NearestWithSameAlignment(int64_t extent, int64_t wanted, bool upwards);

// The axes by stride. Of equal ones, the last comes first.
std::vector<int> InnermostFirst(const TensorInfo& info);

int64_t ElementsOf(const Problem& problem);  // Of all its tensors.

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SWEEP_DIMENSIONS_H_
