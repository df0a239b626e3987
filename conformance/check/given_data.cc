#include "conformance/check/given_data.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "conformance/check/bounds.h"
#include "conformance/check/check.h"
#include "conformance/check/compare.h"
#include "conformance/check/data_bounds.h"
#include "conformance/check/output_sampling.h"
#include "core/math.h"
#include "core/ops/known_operators.h"
#include "core/ops/reduction.h"
#include "core/status.h"
#include "core/text.h"
#include "reference/reference.h"

namespace tessera::conformance {
namespace {

// The reference takes some seconds for this many. Past it, only a sample is compared.
constexpr double kMostProducts = 0x1p33;
// A part's expected elements take 48 bytes each, and parts may repeat shared work.
constexpr int64_t kLeastPart = int64_t{1} << 20;
constexpr int64_t kMostParts = 16;

// Libraries order equal elements in their own ways. So an index that names an equal element, and
// is not used twice, becomes the expected one.
void AllowTiesOfTopK(const DataBounds& bounds, const HostTensor& got,
                     std::span<const int64_t> indices, reference::Expected& expected) {
  const auto* op = bounds.problem().op().As<TopK>();
  if (op == nullptr || bounds.slot() != "indices") return;
  const HostTensor& src = bounds.inputs().at("src");
  const int axis = AxisIndex(op->axis, src.info().rank());
  const int64_t length = src.info().dim(axis);
  const int64_t inner = src.info().stride(axis);
  const auto source = [&](int64_t index, double pick) -> int64_t {
    if (pick < 0 || pick >= static_cast<double>(length)) return -1;
    return (index / inner / op->k * length + static_cast<int64_t>(pick)) * inner + index % inner;
  };
  std::vector<uint8_t> uses(src.elements());
  for (int64_t i = 0, count = got.elements(); i < count; ++i) {
    if (const int64_t at = source(i, got.Get(i)); at >= 0 && uses[at] < 2) ++uses[at];
  }
  for (size_t i = 0; i < indices.size(); ++i) {
    reference::Element& element = expected.elements[i];
    const int64_t at = source(indices[i], got.Get(indices[i]));
    if (at < 0 || uses[at] > 1) continue;
    const double picked = src.Get(at);
    const double wanted = src.Get(source(indices[i], element.value));
    if (picked == wanted || (std::isnan(picked) && std::isnan(wanted)))
      element.real = element.value = got.Get(indices[i]);
  }
}

std::vector<int64_t> SampleOfGiven(const HostTensor& got, const Formula& formula) {
  constexpr size_t kMostNonFinite = 4096;
  Random random(kDefaultSeed);
  std::vector<int64_t> indices =
      SampleIndices(got.shape(), formula.inner_axes, formula.terms, /*leading=*/0, {}, random);
  AddNonFinite(got, kMostNonFinite, indices);
  return indices;
}

std::string Sentence(const WorstElement& worst) {
  return absl::StrFormat("the worst element is %s[%s]: it is %.9g, expected %.9g within %.3g",
                         worst.slot, absl::StrJoin(worst.index, ","), worst.got, worst.expected,
                         worst.bound);
}

// NumPy rounds each step of a formula to 16 bits, and so do some of PyTorch's kernels for CPUs.
const char* AdviceOn(const WorstElement& worst, DataType type) {
  constexpr double kFewSteps = 32;
  if (!IsFloat(type) || SizeOf(type) != 2 || !std::isfinite(worst.expected)) return "";
  const double size = std::max(std::abs(worst.expected), 0x1p-4);
  return std::abs(worst.got - worst.expected) < kFewSteps * HalfStep(type, size, size)
             ? "; rounding each step to 16 bits would explain that, but the bounds are for steps "
               "in f32"
             : "";
}

// Every wrong element ranks above 1, and every right one by its error over its whole bound.
double RankOf(double share, double distance, double bound) {
  if (share > 1) return share;
  return distance > 0 && std::isfinite(distance) ? std::min(distance / bound, 1.0) : 0;
}

}  // namespace

absl::Status CheckGivenTensors(const Problem& problem, const std::vector<std::string>& slots,
                               const HostTensors& tensors) {
  for (const auto& [slot, tensor] : tensors) {
    TESSERA_RETURN_IF_ERROR(FindName("tensor", slot, slots).status());
    const TensorInfo& info = problem.tensor(slot);
    if (tensor.dtype() == info.dtype && tensor.shape() == info.shape) continue;
    return InvalidArgument("the given ", slot, " is ", NameOf(tensor.dtype()), " ",
                           FormatDims(tensor.shape()), ", but the case has ", NameOf(info.dtype),
                           " ", FormatDims(info.shape));
  }
  return reference::CheckExactInF64(problem, tensors);
}

absl::Status GivenDataCheck::Compare(const DataBounds& bounds, const HostTensor& got) {
  const int64_t count = got.elements();
  const bool sampled =
      static_cast<double>(count) * static_cast<double>(bounds.formula().terms) > kMostProducts;
  // A user's reference computes all of its output at each call.
  const bool whole = sampled || FamilyOf(bounds.problem().op()).empty();
  const int64_t part = whole ? count : std::max(kLeastPart, CeilDiv(count, kMostParts));
  absl::Status status;
  bool undecided = false;
  int64_t unbounded = 0;
  const auto compare_part = [&](std::span<const int64_t> indices,
                                ComparePart compare) -> absl::Status {
    TESSERA_ASSIGN_OR_RETURN(reference::Expected expected, bounds.ExpectedAt(indices));
    AllowTiesOfTopK(bounds, got, indices, expected);
    undecided |= expected.undecided;
    if (!expected.fault.empty()) Note("the run rightly ended in an error, as " + expected.fault);
    const Judge judge = bounds.JudgeOf(expected);
    compare(expected, indices, judge);
    for (size_t i = 0; i < indices.size(); ++i) {
      const reference::Element& element = expected.elements[i];
      const double value = got.Get(indices[i]);
      const double bound = bounds.BoundOf(value, element, expected.exact);
      unbounded += std::isinf(bound) ? 1 : 0;
      const double rank =
          RankOf(judge(value, element).share, std::abs(value - element.real), bound);
      if (rank <= worst_) continue;
      worst_ = rank;
      result_.worst = {bounds.slot(), CoordinatesOf(indices[i], got.shape()), value, element.real,
                       bound};
    }
    return absl::OkStatus();
  };
  Comparison comparison = CompareInParts(got, [&](ComparePart compare) {
    for (int64_t first = 0; first < count && status.ok(); first += part) {
      std::vector<int64_t> indices(sampled ? 0 : std::min(part, count - first));
      std::iota(indices.begin(), indices.end(), first);
      status = compare_part(sampled ? SampleOfGiven(got, bounds.formula()) : indices, compare);
    }
  });
  TESSERA_RETURN_IF_ERROR(status);
  if (sampled) Note("only a sample of " + bounds.slot() + " was compared");
  if (unbounded > 0)
    Note(
        absl::StrCat("on this data ", unbounded, " elements of ", bounds.slot(), " have no bound"));
  if (!comparison.ok() && undecided) {
    undecided_ = true;
    return absl::OkStatus();
  }
  result_.element_share = std::max(result_.element_share, comparison.element_share);
  result_.rms_share = std::max(result_.rms_share, comparison.rms_share);
  if (comparison.ok()) return absl::OkStatus();
  result_.heat_map = std::move(comparison.heat_map);
  const WorstElement worst = result_.worst.value_or(WorstElement());
  return absl::DataLossError(absl::StrCat(bounds.slot(), ": ", comparison.mismatch, "; ",
                                          Sentence(worst), AdviceOn(worst, got.dtype())));
}

void GivenDataCheck::Note(std::string note) {
  if (std::ranges::count(notes_, note) == 0) notes_.push_back(std::move(note));
}

void GivenDataCheck::Finish() {
  result_.outcome = undecided_ ? Outcome::kSkipped : Outcome::kPassed;
  if (undecided_) {
    result_.message = "it differs from the reference, but this data has more than one right answer";
    return;
  }
  if (result_.worst) notes_.insert(notes_.begin(), Sentence(*result_.worst));
  result_.message = absl::StrJoin(notes_, "; ");
}

absl::StatusOr<Result> CompareOutputs(const Problem& problem, const HostTensors& inputs,
                                      const HostTensors& outputs) {
  const std::string& name = problem.op().name();
  if (outputs.empty()) return InvalidArgument(name, ": no output was given");
  TESSERA_RETURN_IF_ERROR(WithContext(name, CheckGivenTensors(problem, problem.inputs(), inputs)));
  TESSERA_RETURN_IF_ERROR(
      WithContext(name, CheckGivenTensors(problem, problem.outputs(), outputs)));
  TESSERA_ASSIGN_OR_RETURN(const reference::Expected none,
                           reference::ComputeAt(problem, inputs, {}, outputs.begin()->first));
  if (!none.fault.empty())
    return InvalidArgument(name, ": no output is right for these inputs, as ", none.fault);

  Result result = Describe({problem});
  GivenDataCheck check(result);
  for (const std::string& slot : problem.outputs()) {
    if (!outputs.contains(slot)) continue;
    absl::Status status = check.Compare(
        DataBounds(problem, inputs, slot, NumericsOfAnyLibrary(problem)), outputs.at(slot));
    if (status.ok()) continue;
    if (!absl::IsDataLoss(status)) return status;
    result.cause = Cause::kWrong;
    result.message = status.message();
    return result;
  }
  check.Finish();
  return result;
}

}  // namespace tessera::conformance
