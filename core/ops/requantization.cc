#include "core/ops/requantization.h"

#include "core/ops/checks.h"
#include "core/status.h"

namespace tessera {

void Requantization::Visit(AttributeVisitor& visitor) {
  static const std::vector<std::string> kNames = {"float", "fixed_point", "integer_scale"};
  visitor.Enum("rule", rule, kNames);
  visitor.Integer("multiplier", multiplier);
  visitor.Integer("shift", shift);
  visitor.Integer("offset", offset);
  visitor.Integer("min", min);
  visitor.Integer("max", max);
}

absl::Status Requantization::Validate() const {
  if (rule != Rule::kIntegerScale && (multiplier != 1 || shift != 0 || offset != 0)) {
    return InvalidArgument("multiplier=", multiplier, ", shift=", shift, " and offset=", offset,
                           " apply only to rule=integer_scale");
  }
  const int64_t least = MinOf(DataType::kS32);
  const int64_t most = MaxOf(DataType::kS32);
  TESSERA_RETURN_IF_ERROR(CheckRange("multiplier", multiplier, least, most));
  TESSERA_RETURN_IF_ERROR(CheckRange("shift", shift, 0, 31));
  TESSERA_RETURN_IF_ERROR(CheckRange("offset", offset, least, most));
  TESSERA_RETURN_IF_ERROR(CheckRange("min", min, least, most));
  TESSERA_RETURN_IF_ERROR(CheckRange("max", max, least, most));
  if (min > max) return InvalidArgument("min=", min, " must not be above max=", max);
  return absl::OkStatus();
}

}  // namespace tessera
