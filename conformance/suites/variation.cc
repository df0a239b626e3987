#include "conformance/suites/variation.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "conformance/suites/attributes.h"
#include "conformance/suites/growth.h"
#include "conformance/suites/rehearsal.h"
#include "conformance/suites/resizer.h"
#include "core/math.h"

namespace tessera::conformance {
namespace {

// A variation that is not `bold` changes less, and so keeps the programs more often.
using Variation = std::optional<Problem> (*)(const Problem&, bool bold, Random&);

std::optional<Problem> WithTensors(const Problem& problem, TensorInfos tensors) {
  if (tensors == problem.tensors()) return std::nullopt;
  absl::StatusOr<Problem> changed = Problem::Create(problem.op(), std::move(tensors));
  return changed.ok() ? std::optional(*std::move(changed)) : std::nullopt;
}

// Each tensor gets gaps of its own, with its alignment: on every axis, or where it has some.
std::optional<Problem> WithOwnGaps(const Problem& problem, bool bold, Random& /*random*/) {
  TensorInfos tensors = problem.tensors();
  int64_t gap = 0;
  for (auto& [slot, info] : tensors) {
    if (info.storage != Storage::kBuffer || info.overlaps_itself()) continue;
    gap += kSpecialisedDivisor;
    info.offset += gap;
    std::vector<int> axes(info.rank());
    std::iota(axes.rbegin(), axes.rend(), 0);
    std::ranges::stable_sort(axes, {}, [&](int axis) { return info.strides[axis]; });
    int64_t old_reach = 1;
    int64_t reach = 1;
    for (const int axis : axes) {
      int64_t& stride = info.strides[axis];
      const bool widens = stride > 1 && (bold || stride > old_reach);
      const bool follows = stride == old_reach;
      if (info.dim(axis) > 1) old_reach = stride * info.dim(axis);
      if (widens) {
        stride += RoundUp(std::max<int64_t>(reach - stride, 0), kSpecialisedDivisor) + gap;
      } else if (follows) {
        stride = reach;
      }
      if (info.dim(axis) > 1) reach = stride * info.dim(axis);
    }
  }
  return WithTensors(problem, std::move(tensors));
}

// Scales that are powers of two give exact ties. Zero points that were 0 move too, if bold.
// Tensors that were quantized alike stay so.
std::optional<Problem> WithTies(const Problem& problem, bool bold, Random& /*random*/) {
  const std::vector<std::string> inputs = problem.inputs();
  TensorInfos tensors = problem.tensors();
  for (auto& [slot, info] : tensors) {
    if (!IsInteger(info.dtype)) continue;
    Quantization& quantization = info.quantization;
    const bool like_an_input = std::ranges::any_of(inputs, [&](const std::string& input) {
      return problem.tensor(input).quantization.scales == quantization.scales;
    });
    for (float& scale : quantization.scales) {
      scale = std::exp2(like_an_input ? std::floor(std::log2(scale)) : std::ceil(std::log2(scale)));
    }
    if (bold && SizeOf(info.dtype) <= 2 && quantization.zero_point == 0)
      quantization.zero_point = 3;
  }
  return WithTensors(problem, std::move(tensors));
}

// Each side of each axis gets 1 or 2 more: all of them, or those that are padded.
std::optional<Problem> WithMorePadding(const Problem& problem, bool bold, Random& random) {
  Operator op = problem.op();
  bool changed = false;
  ForEachInteger(op, [&](absl::string_view key, int64_t& value) {
    if (key != "pad" || (value == 0 && !bold)) return;
    value += random.Between(1, 2);
    changed = true;
  });
  return changed ? WithAttributes(problem, op) : std::nullopt;
}

// The largest that is still small, as it runs the most of the kernels' lines.
const Case* BestToVary(const Batch& batch) {
  const Case* best = nullptr;
  for (const Case& c : batch) {
    const int64_t elements = ElementsOf(c.problem);
    if (IsEmpty(c.problem) || elements > 4 * ElementsFor(c.variant.value_or(Variant()))) continue;
    if (best == nullptr || elements > ElementsOf(best->problem)) best = &c;
  }
  return best;
}

}  // namespace

void Vary(Batch& batch, const DeviceInfo& device, Random& random) {
  const Case* best = BestToVary(batch);
  if (best == nullptr) return;
  const Problem base = best->problem;
  const Rehearsal rehearsal(base.op(), device);
  const Variant variant = best->variant ? *best->variant : rehearsal.ChoiceFor(base);
  const std::optional<Programs> programs = rehearsal.ProgramsOf(base, variant);
  if (!programs) return;
  for (const Variation variation : {WithOwnGaps, WithTies, WithMorePadding}) {
    for (const bool bold : {true, false}) {
      std::optional<Problem> problem = variation(base, bold, random);
      if (!problem || IsEmpty(*problem)) continue;
      const std::optional<Programs> own = rehearsal.ProgramsOf(*problem, variant);
      if (!own || !programs->Include(*own) || !IsTelling(*problem)) continue;
      batch.push_back({*std::move(problem), variant});
      break;
    }
  }
}

}  // namespace tessera::conformance
