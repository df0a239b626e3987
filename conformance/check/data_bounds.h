// Error bounds on a user's own data, for a kernel or a library that may not be Tessera's.
//
// The harness's own inputs suit its bounds. These hold on any: sums may overflow or underflow,
// signs need not be random, and other libraries' usual formulas are allowed for. The rules are in
// docs/guide/own_kernels.md.
//
//   const DataBounds bounds(problem, inputs, "dst", NumericsOfAnyLibrary(problem));
//   TESSERA_ASSIGN_OR_RETURN(const reference::Expected expected, bounds.ExpectedAt(indices));
//   const Comparison comparison = Compare(got, expected, indices, bounds.JudgeOf(expected));

#ifndef TESSERA_CONFORMANCE_CHECK_DATA_BOUNDS_H_
#define TESSERA_CONFORMANCE_CHECK_DATA_BOUNDS_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/recipe.h"
#include "conformance/check/compare.h"
#include "conformance/inputs/formula.h"
#include "core/host_tensor.h"
#include "core/ops/problem.h"
#include "reference/reference.h"

namespace tessera::conformance {

// The coarsest arithmetic that the problem's types and precision allow.
Numerics NumericsOfAnyLibrary(const Problem& problem);

// It refers to the problem and the inputs.
class DataBounds {
 public:
  // `subnormals` says whether f32's are kept.
  DataBounds(const Problem& problem, const HostTensors& inputs, std::string slot,
             const Numerics& numerics, bool subnormals = true);

  const Problem& problem() const { return problem_; }
  const HostTensors& inputs() const { return inputs_; }
  const std::string& slot() const { return slot_; }
  const Formula& formula() const { return formula_; }

  // In each element, `real` is the exact result in the output's units, `error` is its tolerance,
  // and `root_sum_squares` is the RMS error that it may have, or 0 if that has no bound.
  absl::StatusOr<reference::Expected> ExpectedAt(std::span<const int64_t> indices) const;

  // These take what ExpectedAt gave. The judge refers to this object.
  Judge JudgeOf(const reference::Expected& expected) const;
  // How far `got` may be from element.real, with the output's own rounding.
  double BoundOf(double got, const reference::Element& element, bool exact) const;

 private:
  // The norms of the inputs of one Fourier transform.
  struct Signal {
    double sum = 0;
    double squares = 0;
  };

  void MeasureSignals();
  int64_t SignalOf(int64_t index, const Dims& shape) const;
  void BoundSum(const reference::Expected& expected, reference::Element& element) const;
  void BoundTransform(int64_t index, int64_t terms, reference::Element& element) const;
  void BoundFunction(reference::Element& element) const;
  void ToStoredUnits(reference::Element& element) const;
  bool IsOverflow(double got, const reference::Element& element) const;
  ElementError ErrorOf(double got, const reference::Element& element, bool exact) const;

  const Problem& problem_;
  const HostTensors& inputs_;
  std::string slot_;
  const TensorInfo& output_;
  Numerics numerics_;
  Formula formula_;
  bool varied_ = false;  // An operand of the products has many different values.
  Dims fourier_axes_;    // Counted from the front.
  double fourier_scale_ = 1;
  std::vector<Signal> signals_;
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_DATA_BOUNDS_H_
