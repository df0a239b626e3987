// Changes the sizes of a problem of any operator. Which numbers must change together, such as k in
// both operands of a product, is learnt from what Problem::Create accepts.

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

// Whether rows that had no gap get one, where they would otherwise be aligned differently.
enum class Pitch { kTight, kSameAlignment };

class Resizer {
 public:
  explicit Resizer(const Problem& problem);

  // Those that can change on their own. An extent of 0 or 1 is not among them.
  const Dims& extents() const { return extents_; }

  // `problem` has the slots and shapes of the constructor's. Each tensor keeps its order of axes,
  // its gaps and their alignment. None if the operator refuses the result.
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

// The nearest number to `wanted`, upwards or downwards, that is above 1 and has the same such
// divisor as `extent`.
int64_t NearestWithSameAlignment(int64_t extent, int64_t wanted, bool upwards);

// The axes by stride. Of equal ones, the last comes first.
std::vector<int> InnermostFirst(const TensorInfo& info);

int64_t ElementsOf(const Problem& problem);  // Of all its tensors.

// With about `elements` at most, where the operator allows it, and alike extents where they fit.
Problem ScaledDown(const Problem& problem, int64_t elements);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_EDIT_RESIZER_H_
