#include "conformance/generate/edit/resizer.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "conformance/generate/edit/attributes.h"

namespace tessera::conformance {
namespace {

constexpr int64_t kMostScales = 4096;

// A problem that is being edited. Its numbers are all that says how large it is, in a fixed order:
// the inputs' extents, the counts of scales, and the attributes that give an output's size.
struct Draft {
  Draft(const Problem& problem, Operator attributes) : op(std::move(attributes)) {
    for (const Slot& slot : op.signature().slots) {
      const TensorInfo* info = problem.Find(slot.name);
      if (info == nullptr) continue;
      const bool output = slot.role == Slot::Role::kOutput;
      TensorInfo& copy = tensors[slot.name] = output ? TensorInfo(info->dtype, {}) : *info;
      copy.quantization = info->quantization;
      if (!output) inputs.push_back(slot.name);
    }
  }

  // Calls `visit` with each number. It returns the new one.
  template <typename Visit>
  void ForEachNumber(const Visit& visit) {
    for (const std::string& slot : inputs) {
      for (int64_t& extent : tensors.at(slot).shape) extent = visit(extent);
    }
    for (auto& [slot, info] : tensors) {
      std::vector<float>& scales = info.quantization.scales;
      const size_t old = scales.size();
      const int64_t count = visit(static_cast<int64_t>(old));
      too_large |= count > kMostScales;
      scales.resize(std::clamp<int64_t>(count, 1, kMostScales));
      for (size_t i = old; i < scales.size(); ++i) scales[i] = scales[i - old];
    }
    ForEachInteger(op, [&](absl::string_view key, int64_t& value) {
      if (key == "shape" || key == "size") value = visit(value);
    });
  }

  Operator op;
  TensorInfos tensors;  // Outputs have only their type and quantization.
  std::vector<std::string> inputs;
  bool too_large = false;
};

TensorInfo Restrided(const TensorInfo& old, const Dims& shape, Pitch pitch) {
  TensorInfo info = old;
  info.shape = shape;
  info.strides = TensorInfo(old.dtype, shape).strides;
  const bool alike = pitch == Pitch::kSameAlignment && old.storage == Storage::kBuffer;
  if (old.rank() != info.rank() ||
      (!alike && old.strides == TensorInfo(old.dtype, old.shape).strides))
    return info;
  int64_t old_reach = 1;
  int64_t reach = 1;
  bool pads = alike;  // Only the first stride between rows: the others are its multiples.
  for (const int axis : InnermostFirst(old)) {
    const int64_t stride = old.strides[axis];
    info.strides[axis] = stride == 0 ? 0
                         : stride > old_reach
                             ? NearestWithSameAlignment(stride, reach + 1, /*upwards=*/true)
                             : reach;
    if (stride == 0) continue;
    if (stride > 1 && std::exchange(pads, false) && stride <= old_reach)
      info.strides[axis] = NearestWithSameAlignment(stride, reach, /*upwards=*/true);
    old_reach = stride * std::max<int64_t>(old.shape[axis], 1);
    reach = info.strides[axis] * std::max<int64_t>(shape[axis], 1);
  }
  return info;
}

bool Overflows(const Dims& shape) {
  double elements = 1;
  for (const int64_t extent : shape) elements *= static_cast<double>(extent + 1);
  return elements > 0x1p48;
}

std::optional<Problem> Finish(Draft draft, const Problem& old, Pitch pitch) {
  if (draft.too_large) return std::nullopt;
  for (const std::string& slot : draft.inputs) {
    TensorInfo& info = draft.tensors.at(slot);
    if (Overflows(info.shape)) return std::nullopt;
    const Quantization quantization = std::move(info.quantization);
    info = Restrided(old.tensor(slot), info.shape, pitch);
    info.quantization = quantization;
  }
  const absl::StatusOr<TensorInfos> outputs = InferOutputs(draft.op, draft.tensors);
  if (!outputs.ok()) return std::nullopt;
  for (const auto& [slot, inferred] : *outputs) {
    const TensorInfo* before = old.Find(slot);
    if (before == nullptr) continue;
    if (Overflows(inferred.shape)) return std::nullopt;
    TensorInfo info = Restrided(*before, inferred.shape, pitch);
    info.quantization = draft.tensors.at(slot).quantization;
    draft.tensors.at(slot) = std::move(info);
  }
  return IfOk(Problem::Create(std::move(draft.op), std::move(draft.tensors)));
}

// A negative number stays as it is.
std::optional<Problem> WithNumbers(const Problem& problem, const Dims& numbers, Pitch pitch) {
  Draft draft(problem, problem.op());
  size_t next = 0;
  draft.ForEachNumber([&](int64_t old) {
    const int64_t number = next < numbers.size() ? numbers[next++] : -1;
    return number < 0 ? old : number;
  });
  return Finish(std::move(draft), problem, pitch);
}

}  // namespace

Resizer::Resizer(const Problem& problem) {
  Dims numbers;
  Draft(problem, problem.op()).ForEachNumber([&](int64_t number) {
    return numbers.emplace_back(number);
  });
  // The least first, as the others may be its multiples.
  std::vector<size_t> order(numbers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return numbers[i]; });
  for (const size_t own : order) {
    if (numbers[own] < 2) continue;
    std::vector<Tie> ties = TiesOf(problem, numbers, own);
    if (ties.empty()) continue;
    extents_.push_back(numbers[own]);
    for (const Tie& tie : ties) numbers[tie.number] = -1;
    ties_.push_back(std::move(ties));
  }
}

// The fewest numbers that can be tripled along with `own`. None if there are no such.
std::vector<Resizer::Tie> Resizer::TiesOf(const Problem& problem, const Dims& numbers, size_t own) {
  const auto accepts = [&](const std::vector<Tie>& ties) {
    Dims changed(numbers.size(), -1);
    for (const Tie& tie : ties) changed[tie.number] = 3 * numbers[tie.number];
    const std::optional<Problem> tripled = WithNumbers(problem, changed, Pitch::kTight);
    return tripled && tripled->tensors().size() == problem.tensors().size();
  };
  if (accepts({{own}})) return {{own}};
  std::vector<Tie> equal = {{own}};
  std::vector<Tie> multiples = {{own}};
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (i == own || numbers[i] < 2 || numbers[i] % numbers[own] != 0) continue;
    const Tie tie = {i, numbers[i] / numbers[own]};
    if (accepts({{own}, tie})) return {{own}, tie};
    multiples.push_back(tie);
    if (tie.multiple == 1) equal.push_back(tie);
  }
  for (std::vector<Tie> ties : {equal, multiples}) {
    if (ties.size() < 3 || !accepts(ties)) continue;
    for (auto i = std::ssize(ties) - 1; i > 0; --i) {
      std::vector<Tie> fewer = ties;
      fewer.erase(fewer.begin() + i);
      if (accepts(fewer)) ties = std::move(fewer);
    }
    return ties;
  }
  return {};
}

std::optional<Problem> Resizer::Resized(const Problem& problem, const Dims& extents,
                                        Pitch pitch) const {
  Dims numbers;
  for (size_t i = 0; i < ties_.size(); ++i) {
    for (const Tie& tie : ties_[i]) {
      numbers.resize(std::max(numbers.size(), tie.number + 1), -1);
      numbers[tie.number] = extents[i] * tie.multiple;
    }
  }
  return WithNumbers(problem, numbers, pitch);
}

std::optional<Problem> WithAttributes(const Problem& problem, const Operator& op, Pitch pitch) {
  return Finish(Draft(problem, op), problem, pitch);
}

int64_t NearestWithSameAlignment(int64_t extent, int64_t wanted, bool upwards) {
  const int64_t divisor = std::gcd(extent, kSpecialisedDivisor);
  const int64_t step = std::min(2 * divisor, kSpecialisedDivisor);
  const int64_t least = divisor == 1 ? 3 : divisor;
  return least + std::max<int64_t>(wanted - least + (upwards ? step - 1 : 0), 0) / step * step;
}

std::vector<int> InnermostFirst(const TensorInfo& info) {
  std::vector<int> axes(info.rank());
  std::iota(axes.rbegin(), axes.rend(), 0);
  std::ranges::stable_sort(axes, {}, [&](int axis) { return info.strides[axis]; });
  return axes;
}

int64_t ElementsOf(const Problem& problem) {
  int64_t elements = 0;
  for (const auto& [slot, info] : problem.tensors()) elements += info.elements();
  return elements;
}

Problem ScaledDown(const Problem& problem, int64_t elements) {
  if (ElementsOf(problem) <= elements) return problem;
  const Resizer resizer(problem);
  Problem shrunk = problem;
  Dims extents = resizer.extents();
  const auto halve = [&](size_t i, bool alike) {
    Dims less = extents;
    // The operator may want a multiple of something, such as its groups.
    for (int64_t wanted = extents[i] / 2, tries = 0; wanted > 0 && tries < 6;
         wanted = less[i] - 1, ++tries) {
      less[i] = alike ? NearestWithSameAlignment(extents[i], wanted, /*upwards=*/false)
                      : std::max<int64_t>(wanted, 2);
      if (less[i] >= extents[i]) return false;
      std::optional<Problem> smaller = resizer.Resized(problem, less);
      if (!smaller || ElementsOf(*smaller) >= ElementsOf(shrunk)) continue;
      shrunk = *std::move(smaller);
      extents = less;
      return true;
    }
    return false;
  };
  std::vector<size_t> order(extents.size());
  std::iota(order.begin(), order.end(), 0);
  for (const bool alike : {true, false}) {
    // Keeping the alignment is worth up to four times the elements.
    while (ElementsOf(shrunk) > (alike ? 1 : 4) * elements) {
      std::ranges::stable_sort(order, {}, [&](size_t i) { return -extents[i]; });
      if (std::ranges::none_of(order, [&](size_t i) { return halve(i, alike); })) break;
    }
  }
  return shrunk;
}

}  // namespace tessera::conformance
