#include "graph/flow/stacker.h"

#include <utility>

#include "core/ops/movement.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::graph::flow {

absl::Status Stacker::Add(const RunValue& part) {
  const TensorInfo& info = part.info();
  if (!first_) first_ = info;
  if (info.dtype != first_->dtype || info.shape != first_->shape) {
    return InvalidArgument("it is ", NameOf(info.dtype), " ", FormatDims(info.shape), ", but was ",
                           NameOf(first_->dtype), " ", FormatDims(first_->shape), " at first");
  }
  digits_[0].push_back(part);
  for (size_t i = 0; digits_[i].size() == kMaxParts; ++i) TESSERA_RETURN_IF_ERROR(Carry(i));
  return absl::OkStatus();
}

absl::StatusOr<RunValue> Stacker::Finish() {
  for (size_t i = 0;; ++i) {
    if (i > 0 && i + 1 == digits_.size() && digits_[i].size() == 1) return digits_[i][0];
    if (!digits_[i].empty()) TESSERA_RETURN_IF_ERROR(Carry(i));
  }
}

absl::Status Stacker::Carry(size_t digit) {
  RunValues parts;
  for (RunValue& part : std::exchange(digits_[digit], {}))
    parts.emplace(absl::StrCat("src", parts.size()), std::move(part));
  TESSERA_ASSIGN_OR_RETURN(RunValues joined,
                           backend_.Run(digit == 0 ? output_.stack : output_.concat, parts));
  if (digit + 1 == digits_.size()) digits_.emplace_back();
  digits_[digit + 1].push_back(std::move(joined.at("dst")));
  return absl::OkStatus();
}

}  // namespace tessera::graph::flow
