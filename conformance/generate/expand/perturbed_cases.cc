#include "conformance/generate/expand/perturbed_cases.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "conformance/generate/case_traits.h"
#include "conformance/generate/dry_run.h"
#include "conformance/generate/edit/attributes.h"
#include "conformance/generate/edit/resizer.h"
#include "core/math.h"

namespace tessera::conformance {
namespace {

constexpr size_t kFewCases = 4;

std::optional<Problem> WithTensors(const Problem& problem, TensorInfos tensors) {
  if (tensors == problem.tensors()) return std::nullopt;
  return IfOk(Problem::Create(problem.op(), std::move(tensors)));
}

// Gaps that keep the tensor's alignment: where it has some, and on its `outer` outermost axes.
TensorInfo WithGaps(TensorInfo info, int64_t gap, int outer) {
  info.offset += gap;
  int64_t old_reach = 1;
  int64_t reach = 1;
  int64_t outside = std::ranges::count_if(info.shape, [](int64_t extent) { return extent > 1; });
  for (const int axis : InnermostFirst(info)) {
    int64_t& stride = info.strides[axis];
    if (info.dim(axis) > 1) --outside;
    const bool widens = stride > 1 && (outside < outer || stride > old_reach);
    const bool follows = stride == old_reach;
    if (info.dim(axis) > 1) old_reach = stride * info.dim(axis);
    if (widens) {
      stride += RoundUp(std::max<int64_t>(reach - stride, 0), kSpecialisedDivisor) + gap;
    } else if (follows) {
      stride = reach;
    }
    if (info.dim(axis) > 1) reach = stride * info.dim(axis);
  }
  return info;
}

// Scales become powers of two, and zero points of 0 become `zero_point`. Tensors that were
// quantized alike stay so.
std::optional<Problem> Requantized(const Problem& problem, int zero_point) {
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
    if (SizeOf(info.dtype) <= 2 && quantization.zero_point == 0)
      quantization.zero_point = zero_point;
  }
  return WithTensors(problem, std::move(tensors));
}

// Each side of each axis gets 7 or 8 more, so that whole tiles lie in the padding: all sides, or
// those that are padded.
std::optional<Problem> WithMorePadding(const Problem& problem, bool all, Random& random) {
  Operator op = problem.op();
  bool changed = false;
  ForEachInteger(op, [&](absl::string_view key, int64_t& value) {
    if (key != "pad" || (value == 0 && !all)) return;
    value += random.Between(7, 8);
    changed = true;
  });
  return changed ? WithAttributes(problem, op) : std::nullopt;
}

bool IsSmall(const Case& c) {
  return !IsEmpty(c.problem) &&
         ElementsOf(c.problem) <= 4 * ElementBudgetFor(c.variant.value_or(Variant()));
}

// The largest that is still small, as it runs the most of the kernels' lines.
const Case* BestToPerturb(const Batch& batch) {
  const Case* best = nullptr;
  for (const Case& c : batch) {
    if (IsSmall(c) && (best == nullptr || ElementsOf(c.problem) > ElementsOf(best->problem)))
      best = &c;
  }
  return best;
}

class Perturber {
 public:
  Perturber(const Case& base, const DeviceInfo& device)
      : base_(base.problem),
        dry_run_(base_.op(), device),
        variant_(dry_run_.VariantOf(base)),
        programs_(dry_run_.ProgramsOf(base_, variant_)) {}

  void AddArguments(Batch& batch, Random& random) const {
    const auto add = [&](const std::optional<Problem>& problem) {
      const bool serves = Serves(problem);
      if (serves) batch.push_back({*problem, variant_});
      return serves;
    };
    add(WithOwnGaps());
    // Where the first choice needs another program, the second changes less.
    if (!add(Requantized(base_, 3))) add(WithTies(base_));
    if (!add(WithMorePadding(base_, true, random))) add(WithMorePadding(base_, false, random));
  }

  // AddResizedCases leaves out extents of 1, and seldom hits the few values that some programs
  // allow.
  void AddExtents(Batch& batch) const {
    const Resizer resizer(base_);
    const int64_t most = 4 * std::max(ElementBudgetFor(variant_), ElementsOf(base_));
    using Change = int64_t (*)(int64_t);
    const Change changes[] = {
        [](int64_t /*extent*/) -> int64_t { return 1; }, [](int64_t extent) { return extent - 1; },
        // Past the longest vector, so that all extents run their main loops in one case.
        [](int64_t extent) {
          return extent > kSpecialisedDivisor
                     ? extent
                     : NearestWithSameAlignment(extent, kSpecialisedDivisor + 1, /*upwards=*/true);
        },
        [](int64_t extent) { return 2 * extent; }};
    for (const Change change : changes) {
      Dims extents = resizer.extents();
      std::optional<Problem> found;
      for (int64_t& extent : extents) {
        const int64_t old = std::exchange(extent, change(extent));
        if (extent == old) continue;
        std::optional<Problem> problem = resizer.Resized(base_, extents);
        if (problem && ElementsOf(*problem) <= most && Serves(problem)) {
          found = std::move(problem);
        } else {
          extent = old;
        }
      }
      const auto is_found = [&](const Case& c) { return c.problem.tensors() == found->tensors(); };
      if (found && std::ranges::none_of(batch, is_found))
        batch.push_back({*std::move(found), variant_});
    }
  }

  // Some kernels take even a vector's stride as an argument.
  void AddVectorStrides(Batch& batch) const {
    std::optional<Problem> found;
    int64_t stride = 1;
    for (const auto& [slot, info] : base_.tensors()) {
      if (info.rank() != 1 || info.stride(0) != 1) continue;
      TensorInfos tensors = found.value_or(base_).tensors();
      tensors.at(slot).strides = {++stride};
      std::optional<Problem> problem = WithTensors(base_, std::move(tensors));
      if (Serves(problem)) found = std::move(problem);
    }
    if (found) batch.push_back({*std::move(found), variant_});
  }

 private:
  // Each tensor gets gaps of its own, on fewer axes where kernels take the inner ones as one.
  std::optional<Problem> WithOwnGaps() const {
    std::optional<Problem> found;
    int64_t gap = 0;
    for (const auto& [slot, info] : base_.tensors()) {
      if (info.storage != Storage::kBuffer || info.overlaps_itself()) continue;
      gap += kSpecialisedDivisor;
      for (const int outer : {kMaxRank, 2, 1, 0}) {
        TensorInfos tensors = found.value_or(base_).tensors();
        tensors.at(slot) = WithGaps(info, gap, outer);
        std::optional<Problem> problem = WithTensors(base_, std::move(tensors));
        if (!KeepsPrograms(problem)) continue;
        found = std::move(problem);
        break;
      }
    }
    return found;
  }

  bool KeepsPrograms(const std::optional<Problem>& problem) const {
    if (!programs_ || !problem || IsEmpty(*problem)) return false;
    const std::optional<ProgramSet> own = dry_run_.ProgramsOf(*problem, variant_);
    return own && programs_->Include(*own);
  }

  bool Serves(const std::optional<Problem>& problem) const {
    return KeepsPrograms(problem) && IsNonVacuous(*problem);
  }

  Problem base_;
  DryRun dry_run_;
  Variant variant_;
  std::optional<ProgramSet> programs_;
};

}  // namespace

std::optional<Problem> WithTies(const Problem& problem) { return Requantized(problem, 0); }

void AddPerturbedCases(Batch& batch, const DeviceInfo& device, Random& random) {
  const Case* best = BestToPerturb(batch);
  if (best == nullptr) return;
  // A product's kernels are slow to generate, so it gets the other changes only if resizing found
  // few cases.
  const bool thorough = batch.size() < kFewCases || !IsProduct(best->problem);
  const Case first = IsSmall(BestToResize(batch)) ? BestToResize(batch) : *best;
  Perturber(*best, device).AddArguments(batch, random);
  if (!thorough) return;
  const Perturber perturber(first, device);
  perturber.AddExtents(batch);
  perturber.AddVectorStrides(batch);
}

}  // namespace tessera::conformance
