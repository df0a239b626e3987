// Changes the sizes of a problem of any operator.
//
// Some numbers must change together, such as k in both operands of a product. The resizer learns
// which by trial: it triples sets of them, and sees what Problem::Create accepts. For "gemm a=4x8
// b=8x6" it finds three free extents, 4, 6 and 8.

#ifndef TESSERA_CONFORMANCE_GENERATE_EDIT_RESIZER_H_
#define TESSERA_CONFORMANCE_GENERATE_EDIT_RESIZER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/ops/problem.h"

namespace tessera::conformance {

// What becomes of dense rows whose length changes. They stay dense with kTight. With kSameAlignment
// they are padded, so that they stay aligned as they were.
enum class Pitch { kTight, kSameAlignment };

class Resizer {
 public:
  explicit Resizer(const Problem& problem);

  // The problem's free extents. An extent of 0 or 1 is not among them.
  const Dims& extents() const { return extents_; }

  // `problem` must have the same slots and shapes as the constructor's. Each tensor keeps its order
  // of axes, its gaps and their alignment. None if the operator refuses the result.
  std::optional<Problem> Resized(const Problem& problem, const Dims& extents,
                                 Pitch pitch = Pitch::kTight) const;

 private:
  // A number of the problem that is `multiple` times an extent.
  struct Tie {
    size_t number = 0;
    int64_t multiple = 1;
  };

  static std::vector<Tie> TiesOf(const Problem& problem, const Dims& numbers, size_t own);

  Dims extents_;
  std::vector<std::vector<Tie>> ties_;  // By extent.
};

// For edits that the operator may refuse, where the reason does not matter.
inline std::optional<Problem> IfOk(absl::StatusOr<Problem> problem) {
  return problem.ok() ? std::optional(*std::move(problem)) : std::nullopt;
}

// The problem's tensors under other attributes, with the outputs that these give.
std::optional<Problem> WithAttributes(const Problem& problem, const Operator& op,
                                      Pitch pitch = Pitch::kTight);

// Kernels are specialised to the powers of two, up to this, that divide an extent.
inline constexpr int64_t kSpecialisedDivisor = 16;

// The nearest number to `wanted`, upwards or downwards, that is above 1 and is divided by the same
// powers of two as `extent`, up to kSpecialisedDivisor. Kernels treat the two alike.
int64_t NearestWithSameAlignment(int64_t extent, int64_t wanted, bool upwards);

// The axes by stride. Of equal ones, the last comes first.
std::vector<int> InnermostFirst(const TensorInfo& info);

int64_t ElementsOf(const Problem& problem);  // Of all its tensors.

// The problem cut down to about `elements` in all its tensors, as far as the operator allows. Its
// extents keep their alignment where they can.
Problem ScaledDown(const Problem& problem, int64_t elements);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_EDIT_RESIZER_H_
