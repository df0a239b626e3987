// Helpers for writing an operator's Outputs: validation, and inference of output types. Each Check
// function returns InvalidArgument with the slot or attribute, its value and the rule that it
// breaks. Problem adds the operator's name.

#ifndef TESSERA_CORE_OPS_CHECKS_H_
#define TESSERA_CORE_OPS_CHECKS_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/data_type.h"
#include "core/ops/activation.h"
#include "core/ops/operator.h"
#include "core/ops/precision.h"
#include "core/ops/requantization.h"
#include "core/status.h"
#include "core/tensor_info.h"

namespace tessera {

// The Signature::accuracy of an operator whose reference bounds its own error.
inline constexpr char kTrackedAccuracy[] = "[Tracked](conformance.md#tracked-bounds)";

// Null if the slot is not filled.
const TensorInfo* FindSlot(const TensorInfos& tensors, absl::string_view slot);

// A dense "dst", with the type and quantization of the one in `tensors` if there is one.
TensorInfo DenseDst(const TensorInfos& tensors, DataType default_dtype, Dims shape);

// Both ends are included.
absl::Status CheckRange(absl::string_view key, int64_t value, int64_t least, int64_t most);
// Checks that the list has `length` or `short_length` numbers, each at least `least` and below
// kDimensionLimit. The short form is for one number that stands for all.
absl::Status CheckList(absl::string_view key, const Dims& list, size_t length, int64_t least,
                       size_t short_length = 0);
// Checks that `count` is below kDimensionLimit.
absl::Status CheckCount(absl::string_view what, int64_t count);

absl::Status CheckRank(absl::string_view slot, const TensorInfo& info, int least,
                       int most = kMaxRank);
absl::Status CheckType(absl::string_view slot, const TensorInfo& info,
                       const std::vector<DataType>& allowed);
// Every tensor has the type of the one in `slot`.
absl::Status CheckSameTypes(const TensorInfos& tensors, absl::string_view slot);
// A "bias", if there is one, has one element for each channel.
absl::Status CheckBiasShape(const TensorInfos& tensors, int64_t channels);
// One scale, or one for each channel.
absl::Status CheckScaleCount(absl::string_view slot, const TensorInfo& info, int64_t channels);

// The types that elementwise operators accept. The first, and so the default, is f32.
std::vector<DataType> ElementwiseTypes();
// DenseDst in the shape to which the inputs broadcast.
absl::StatusOr<TensorInfo> BroadcastDst(const TensorInfos& tensors, DataType default_dtype);
// No tensor has a scale or a zero point. `advice` ends the message.
absl::Status CheckNotQuantized(const TensorInfos& tensors, absl::string_view advice);
// Checks that the scales lie from 2^-64 to 2^64, where kernels can divide by them with correct
// rounding.
absl::Status CheckDivisorScales(const TensorInfo& dst, absl::string_view slot = "dst");

// Checks that each axis is in [-rank, rank), and is listed at most once.
absl::Status CheckAxes(absl::string_view key, const Dims& axes, int rank);
absl::Status CheckShape(absl::string_view slot, const TensorInfo& info, const Dims& shape);
// These two pass if the slot is not filled.
absl::Status CheckShape(const TensorInfos& tensors, absl::string_view slot, const Dims& shape);
absl::Status CheckBroadcasts(const TensorInfos& tensors, absl::string_view slot, const Dims& shape);
absl::Status CheckFinite(absl::string_view key, float value,
                         float least = -std::numeric_limits<float>::max());

std::vector<DataType> AllTypes();
std::vector<DataType> FloatTypes();
// The float types, and the 8-bit quantized types.
std::vector<DataType> RealTypes();
// Each of these slots that is filled holds floats, or has one scale and at most 16 bits.
absl::Status CheckReals(const TensorInfos& tensors, const std::vector<std::string>& slots);

// A dense output with the type and quantization that `tensors` gives it, or else with those of
// `like`.
TensorInfo OutputLike(const TensorInfos& tensors, absl::string_view slot, const TensorInfo& like,
                      Dims shape);
// Infers "dst" for an operator whose "src" holds floats or quantized numbers. dst has src's type.
absl::StatusOr<TensorInfos> RealOutputs(const Signature& signature, const TensorInfos& tensors,
                                        Dims shape);
// The same, but dst may also have any float type. If `tensors` has no dst, it takes the type and
// quantization of `default_dst`.
absl::StatusOr<TensorInfos> RealOutputs(const Signature& signature, const TensorInfos& tensors,
                                        Dims shape, const TensorInfo& default_dst);
// A scalar whose quantization covers [low, high) with all values of `dtype`. If `high` is 0, it is
// the last value itself. A float type gets no quantization.
TensorInfo QuantizedToRange(DataType dtype, float low, float high);
// An output whose type a case line leaves to the operator; see Slot::may_widen.
Slot WideningSlot(std::string name);
// Infers "dst" for an operator that copies elements of "src" unchanged.
absl::StatusOr<TensorInfos> MovementOutputs(const TensorInfos& tensors, Dims shape);
// `slot` has the type and quantization of "src", which has one scale.
absl::Status CheckLikeSrc(const TensorInfos& tensors, absl::string_view slot);
// A dense output of s64, or of s32 if `tensors` says so.
absl::StatusOr<TensorInfo> IndexOutput(const TensorInfos& tensors, absl::string_view slot,
                                       Dims shape);

// Key: out_of_range.
void VisitOutOfRange(AttributeVisitor& visitor, OutOfRange& out_of_range);
// Key: layout.
void VisitLayout(AttributeVisitor& visitor, Layout& layout);
std::vector<Layout> BothLayouts();

// The scale of an s32 accumulator: the left operand's scale times the right operand's. The factors
// are kept apart, since each requantization rule rounds their product differently.
struct AccumulatorScale {
  float common = 1;
  std::vector<float> channels;  // One, or one for each channel.
};

// Checks an accumulator, or a bias that is added to one. It must be s32 with zero point 0, and have
// either no scale or `scale`.
absl::Status CheckAccumulator(absl::string_view slot, const TensorInfo& info,
                              const AccumulatorScale& scale, int64_t channels);

// Checks that an accumulator of this scale can be requantized to `dst`.
absl::Status CheckRequantization(const Requantization& requantization,
                                 const AccumulatorScale& scale, const TensorInfo& dst);

// A slot that is s32 by default when the operands are quantized.
Slot AccumulatorSlot(std::string name, Slot::Role role);

// What the checks below need to know of a matrix product or a convolution. `lhs` and `rhs` name the
// slots that it multiplies, and it may also have a "bias".
struct ContractionInfo {
  absl::string_view lhs;
  absl::string_view rhs;
  int64_t channels = 0;  // Each has its own bias, and may have its own scale in `rhs`.
  Dims dst_shape;
  bool may_give_f32 = false;  // Whether 16-bit float operands may have an f32 dst.
};

absl::StatusOr<TensorInfos> FloatOutputs(const ContractionInfo& contraction,
                                         const TensorInfos& tensors, const Activation& activation,
                                         Precision precision);
absl::StatusOr<TensorInfos> QuantizedOutputs(const ContractionInfo& contraction,
                                             const TensorInfos& tensors,
                                             const Requantization& requantization);

template <typename Op>
absl::StatusOr<TensorInfos> FloatOrQuantizedOutputs(const Op& op,
                                                    const ContractionInfo& contraction,
                                                    const TensorInfos& tensors) {
  const TensorInfo& lhs = *FindSlot(tensors, contraction.lhs);
  TESSERA_RETURN_IF_ERROR(CheckType(contraction.lhs, lhs, Op::signature().dtypes));
  if (IsFloat(lhs.dtype)) {
    if (op.requantization != Requantization()) {
      return InvalidArgument(contraction.lhs, " is ", NameOf(lhs.dtype), ", but rule, multiplier, ",
                             "shift, offset, min and max apply only to u8 and s8");
    }
    return FloatOutputs(contraction, tensors, op.activation, op.precision);
  }
  if (op.activation != Activation()) {
    return InvalidArgument(contraction.lhs, " is ", NameOf(lhs.dtype), ", but activation applies ",
                           "only to floats; clamp a requantized result with min and max");
  }
  TESSERA_RETURN_IF_ERROR(ValidatePrecision(op.precision, lhs.dtype));
  return QuantizedOutputs(contraction, tensors, op.requantization);
}

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_CHECKS_H_
