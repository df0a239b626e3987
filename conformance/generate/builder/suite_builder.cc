#include "conformance/generate/builder/suite_builder.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "cl/ops/registry.h"
#include "conformance/generate/edit/options.h"
#include "core/status.h"

namespace tessera::conformance {
namespace {

void QuantizeToRange(double low, double high, TensorInfo& info) {
  if (!IsInteger(info.dtype) || SizeOf(info.dtype) > 2) return;
  const double scale = (high - low) / static_cast<double>(MaxOf(info.dtype) - MinOf(info.dtype));
  info.quantization = {{static_cast<float>(scale)},
                       static_cast<int32_t>(MinOf(info.dtype) - std::lround(low / scale))};
}

bool LookAlike(const Case& a, const Case& b) {
  const auto same_kind = [](const auto& x, const auto& y) {
    const auto kind = [](const TensorInfo& info) {
      return std::tuple(info.dtype, info.rank(), info.offset, info.storage, info.constant);
    };
    return x.first == y.first && kind(x.second) == kind(y.second);
  };
  return a.variant == b.variant && a.problem.op().name() == b.problem.op().name() &&
         std::ranges::equal(a.problem.tensors(), b.problem.tensors(), same_kind) &&
         OptionsIn(a.problem) == OptionsIn(b.problem);
}

}  // namespace

Placement PlacementOf(AlignmentClass alignment) {
  if (alignment == AlignmentClass::kPartial) return Placement::kDense;
  return alignment == AlignmentClass::kUnaligned ? Placement::kUnaligned : Placement::kAligned;
}

SuiteBuilder::SuiteBuilder(DeviceInfo device, Tier tier)
    : device_(std::move(device)), tier_(tier), operators_(RegisteredOperators()) {}

template <typename T>
std::optional<T> SuiteBuilder::ValueOrNote(absl::string_view line, absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  status_.Update(absl::InternalError(
      absl::StrCat("a suite has the bad case '", line, "': ", result.status().message())));
  return std::nullopt;
}

void SuiteBuilder::Add(absl::string_view line, const CaseOptions& options) {
  // A dst with no scale may default to another type. Any scale keeps it in the line's type, and the
  // value range then replaces that scale.
  const bool scales =
      options.value_ranges.contains("dst") && !absl::StrContains(line, "dst_scale=");
  const std::optional<Case> parsed =
      ValueOrNote(line, ParseCase(absl::StrCat(line, scales ? " dst_scale=1" : ""), operators_));
  if (!parsed) return;
  TensorInfos tensors = parsed->problem.tensors();
  for (auto& [slot, info] : tensors) {
    const auto row_axes = options.row_axes.find(slot);
    Place(options.placement, row_axes == options.row_axes.end() ? 1 : row_axes->second, info);
    if (const auto range = options.value_ranges.find(slot); range != options.value_ranges.end())
      QuantizeToRange(range->second.first, range->second.second, info);
  }
  auto placed = ValueOrNote(line, Problem::Create(parsed->problem.op(), std::move(tensors)));
  if (!placed) return;
  Case c = {*std::move(placed), options.variant ? options.variant : parsed->variant};
  if (batches_.empty() || !(options.joins_batch || LookAlike(batches_.back().back(), c)))
    batches_.emplace_back();
  batches_.back().push_back(std::move(c));
}

std::vector<Variant> SuiteBuilder::VariantsFor(absl::string_view line, const DeviceInfo& device) {
  const std::optional<Case> c = ValueOrNote(line, ParseCase(line, operators_));
  if (!c) return {};
  const auto implementation = ValueOrNote(line, FindImplementation(c->problem.op()));
  return implementation ? implementation->variants(c->problem, device) : std::vector<Variant>();
}

Variant SuiteBuilder::ChoiceFor(absl::string_view line, const DeviceInfo& device) {
  const std::optional<Case> c = ValueOrNote(line, ParseCase(line, operators_));
  if (!c) return {};
  const auto implementation = ValueOrNote(line, FindImplementation(c->problem.op()));
  return implementation ? implementation->choose(c->problem, device).variant : Variant();
}

bool SuiteBuilder::Applies(absl::string_view line, const Variant& variant) {
  const std::optional<Case> c = ValueOrNote(line, ParseCase(line, operators_));
  if (!c) return false;
  const auto implementation = ValueOrNote(line, FindImplementation(c->problem.op()));
  return implementation &&
         !absl::IsInvalidArgument(implementation->write(c->problem, device_, variant).status());
}

absl::StatusOr<std::vector<Batch>> SuiteBuilder::Finish() && {
  TESSERA_RETURN_IF_ERROR(status_);
  return std::move(batches_);
}

}  // namespace tessera::conformance
