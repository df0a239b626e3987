// The rules that several operators share. Each message names the slot or attribute, its value and
// the rule; Problem adds the operator's name.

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
inline constexpr char kTracked[] = "[Tracked](conformance.md#tracked-bounds)";

// Null if the slot is not filled.
const TensorInfo* FindSlot(const TensorInfos& tensors, absl::string_view slot);

// A dense "dst", with the type and quantization of the one in `tensors` if there is one.
TensorInfo DenseDst(const TensorInfos& tensors, DataType default_dtype, Dims shape);

// Both ends are included.
absl::Status CheckRange(absl::string_view key, int64_t value, int64_t least, int64_t most);
// Each number is at least `least`, and below kDimensionLimit. There are `length` of them, or else
// `short_length`, as when one stands for all.
absl::Status CheckList(absl::string_view key, const Dims& list, size_t length, int64_t least,
                       size_t short_length = 0);
// Against kDimensionLimit.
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

// What elementwise operators move and convert. The first is f32.
std::vector<DataType> ElementwiseTypes();
// DenseDst in the shape to which the inputs broadcast.
absl::StatusOr<TensorInfo> BroadcastDst(const TensorInfos& tensors, DataType default_dtype);
// No tensor has a scale or a zero point. `advice` ends the message.
absl::Status CheckNotQuantized(const TensorInfos& tensors, absl::string_view advice);
// Kernels can divide by dst's scales with correct rounding.
absl::Status CheckDividingScales(const TensorInfo& dst, absl::string_view slot = "dst");

// In [-rank, rank), and in a list each at most once.
absl::Status CheckAxes(absl::string_view key, const Dims& axes, int rank);
absl::Status CheckShape(absl::string_view slot, const TensorInfo& info, const Dims& shape);
// Of a slot that may be empty.
absl::Status CheckShape(const TensorInfos& tensors, absl::string_view slot, const Dims& shape);
absl::Status CheckBroadcasts(const TensorInfos& tensors, absl::string_view slot, const Dims& shape);
absl::Status CheckFinite(absl::string_view key, float value,
                         float least = -std::numeric_limits<float>::max());

// Every type.
std::vector<DataType> AllTypes();
std::vector<DataType> FloatTypes();
// Floats, and 8-bit integers that stand for real numbers.
std::vector<DataType> RealTypes();
// Each of these slots that is filled holds floats, or has one scale and at most 16 bits.
absl::Status CheckReals(const TensorInfos& tensors, const std::vector<std::string>& slots);

// A dense output with the type and quantization that `tensors` gives it, or else with those of
// `like`.
TensorInfo OutputLike(const TensorInfos& tensors, absl::string_view slot, const TensorInfo& like,
                      Dims shape);
// The only output, "dst", of an operator on the real numbers in "src". It has src's type.
absl::StatusOr<TensorInfos> RealOutputs(const Signature& signature, const TensorInfos& tensors,
                                        Dims shape);
// The same, where it may also be any float, and is like `usual` unless it is described.
absl::StatusOr<TensorInfos> RealOutputs(const Signature& signature, const TensorInfos& tensors,
                                        Dims shape, const TensorInfo& usual);
// A scalar whose steps divide the range from `low` to `high` evenly, with `high` just past the last
// unless it is 0. A float type stays plain.
TensorInfo Spanning(DataType dtype, float low, float high);
// An output whose type a case line leaves to the operator; see Slot::may_widen.
Slot WideningSlot(std::string name);
// The only output, "dst", of an operator that moves the elements of "src" as they are.
absl::StatusOr<TensorInfos> MovedOutputs(const TensorInfos& tensors, Dims shape);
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

// The scale of an s32 sum, as the two factors that requantization rounds in its own way.
struct SumScale {
  float common = 1;
  std::vector<float> channels;  // One, or one for each channel.
};

// `info` holds sums or adds to them: it is s32 with zero point 0, and has no scale or the sum's.
absl::Status CheckSum(absl::string_view slot, const TensorInfo& info, const SumScale& scale,
                      int64_t channels);

// Sums of this scale can be requantized to `dst`.
absl::Status CheckRequantization(const Requantization& requantization, const SumScale& scale,
                                 const TensorInfo& dst);

// A slot that holds s32 sums when the operands are quantized.
Slot SumSlot(std::string name, Slot::Role role);

// An operator whose "dst" holds sums of products of two slots, plus any "bias".
struct Products {
  absl::string_view lhs;
  absl::string_view rhs;
  int64_t channels = 0;  // Each has its own bias, and may have its own scale in `rhs`.
  Dims dst_shape;
  bool may_give_f32 = false;  // From 16-bit floats.
};

absl::StatusOr<TensorInfos> FloatOutputs(const Products& products, const TensorInfos& tensors,
                                         const Activation& activation, Precision precision);
absl::StatusOr<TensorInfos> QuantizedOutputs(const Products& products, const TensorInfos& tensors,
                                             const Requantization& requantization);

template <typename Op>
absl::StatusOr<TensorInfos> FloatOrQuantizedOutputs(const Op& op, const Products& products,
                                                    const TensorInfos& tensors) {
  const TensorInfo& lhs = *FindSlot(tensors, products.lhs);
  TESSERA_RETURN_IF_ERROR(CheckType(products.lhs, lhs, Op::signature().dtypes));
  if (IsFloat(lhs.dtype)) {
    if (op.requantization != Requantization()) {
      return InvalidArgument(products.lhs, " is ", NameOf(lhs.dtype), ", but rule, multiplier, ",
                             "shift, offset, min and max apply only to u8 and s8");
    }
    return FloatOutputs(products, tensors, op.activation, op.precision);
  }
  if (op.activation != Activation()) {
    return InvalidArgument(products.lhs, " is ", NameOf(lhs.dtype), ", but activation applies ",
                           "only to floats; clamp a requantized result with min and max");
  }
  TESSERA_RETURN_IF_ERROR(ValidatePrecision(op.precision, lhs.dtype));
  return QuantizedOutputs(products, tensors, op.requantization);
}

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_CHECKS_H_
