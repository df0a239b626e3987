// The rules that several operators share. Each message names the slot or attribute, its value and
// the rule; Problem adds the operator's name.

#ifndef TESSERA_CORE_OPS_CHECKS_H_
#define TESSERA_CORE_OPS_CHECKS_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "core/data_type.h"
#include "core/ops/requantization.h"
#include "core/tensor_info.h"

namespace tessera {

// Null if the slot is not filled.
const TensorInfo* FindSlot(const TensorInfos& tensors, absl::string_view slot);

// A dense "dst", with the type and quantization of the one in `tensors` if there is one.
TensorInfo DenseDst(const TensorInfos& tensors, DataType default_dtype, Dims shape);

// Both ends are included.
absl::Status CheckRange(absl::string_view key, int64_t value, int64_t least, int64_t most);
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

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_CHECKS_H_
