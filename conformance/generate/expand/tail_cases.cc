#include "conformance/generate/expand/tail_cases.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "conformance/generate/case_traits.h"
#include "conformance/generate/dry_run.h"
#include "conformance/generate/edit/attributes.h"

namespace tessera::conformance {
namespace {

constexpr size_t kMostCases = 16;
constexpr size_t kMostTries = 20;
// Larger attributes stand for "no limit", or are multipliers.
constexpr int64_t kLargestAttribute = 1024;

// One of the problem's numbers, and the values that it has yet to take.
struct PendingValues {
  size_t number = 0;
  Dims values;
};

class TailEnumerator {
 public:
  TailEnumerator(const Problem& problem, const Resizer& resizer, const Dims& least,
                 absl::FunctionRef<bool(const Problem&)> keeps_programs)
      : problem_(problem), resizer_(resizer), keeps_programs_(keeps_programs), own_(least) {
    Operator op = resizer_.Resized(problem, least).value_or(problem).op();
    ForEachInteger(op, [&](absl::string_view /*key*/, int64_t& value) { own_.push_back(value); });
  }

  std::vector<Problem> Enumerate(int64_t elements, Random& random) {
    std::vector<PendingValues> all_pending;
    for (size_t i = 0; i < own_.size(); ++i) {
      all_pending.push_back({i, i < resizer_.extents().size() ? ExtentsFor(i) : AttributesFor(i)});
      // Shuffled, because extents that rose together would hide a kernel that confuses them.
      Dims& values = all_pending.back().values;
      for (int64_t n = std::ssize(values); n > 1; --n)
        std::swap(values[n - 1], values[random.Between(0, n - 1)]);
    }
    std::vector<Problem> found;
    for (size_t tries = 0; found.size() < kMostCases && tries < kMostTries; ++tries) {
      std::ranges::stable_sort(all_pending, {}, [](const PendingValues& pending) {
        return -std::ssize(pending.values);
      });
      std::vector<PendingValues> remaining = all_pending;
      std::optional<Problem> problem = NextProblem(remaining, elements, /*checks_each=*/false);
      if (!problem) break;
      if (keeps_programs_(*problem)) {
        all_pending = std::move(remaining);
      } else {
        problem = NextProblem(all_pending, elements, /*checks_each=*/true);
      }
      if (problem && IsNonVacuous(*problem)) found.push_back(*std::move(problem));
    }
    return found;
  }

 private:
  // Gives each number the first of its pending values that fits. With `checks_each`, a value that
  // needs another program is dropped.
  std::optional<Problem> NextProblem(std::vector<PendingValues>& all_pending, int64_t elements,
                                     bool checks_each) const {
    Dims numbers = own_;
    std::optional<Problem> last;
    for (PendingValues& pending : all_pending) {
      for (auto value = pending.values.begin(); value != pending.values.end(); ++value) {
        Dims next = numbers;
        next[pending.number] = *value;
        std::optional<Problem> problem = With(next, pitch_);
        if (!problem || ElementsOf(*problem) > elements) continue;
        pending.values.erase(value);
        if (!checks_each || keeps_programs_(*problem)) {
          numbers = std::move(next);
          last = std::move(problem);
        }
        break;
      }
    }
    return last;
  }

  // The values of extent `i`, in the finest steps that keep the programs. Often those depend on a
  // row's alignment rather than its length, and then rows are padded.
  Dims ExtentsFor(size_t i) {
    const int64_t coarsest = std::clamp<int64_t>(2 * std::gcd(own_[i], kSpecialisedDivisor), 4, 8);
    for (int64_t step = 1; step <= coarsest; step *= 2) {
      Dims next = own_;
      next[i] += step;
      const std::optional<Problem> problem = With(next, pitch_);
      if (!problem) continue;
      if (!keeps_programs_(*problem)) {
        const std::optional<Problem> padded = With(next, Pitch::kSameAlignment);
        if (!padded || padded->tensors() == problem->tensors() || !keeps_programs_(*padded))
          continue;
        pitch_ = Pitch::kSameAlignment;
      }
      Dims values;
      for (int64_t more = step; more < kSpecialisedDivisor; more += step)
        values.push_back(own_[i] + more);
      return values;
    }
    return {};
  }

  Dims AttributesFor(size_t i) const {
    if (own_[i] < 0 || own_[i] > kLargestAttribute) return {};
    Dims values;
    for (const int64_t change : {1, -1, 2, -2, -3}) {
      if (own_[i] + change >= 0) values.push_back(own_[i] + change);
    }
    // The first that the operator accepts tells whether kernels take it as an argument.
    for (const int64_t value : values) {
      Dims next = own_;
      next[i] = value;
      if (const std::optional<Problem> problem = With(next, pitch_))
        return keeps_programs_(*problem) ? values : Dims();
    }
    return {};
  }

  // The numbers are the extents and then the attributes, some of which follow an extent.
  std::optional<Problem> With(const Dims& numbers, Pitch pitch) const {
    size_t i = resizer_.extents().size();
    std::optional<Problem> problem = resizer_.Resized(problem_, numbers, pitch);
    if (!problem) return std::nullopt;
    Operator op = problem->op();
    bool changed = false;
    ForEachInteger(op, [&](absl::string_view /*key*/, int64_t& value) {
      if (numbers[i] != own_[i]) {
        value = numbers[i];
        changed = true;
      }
      ++i;
    });
    if (changed) problem = WithAttributes(*problem, op, pitch);
    return problem && !IsEmpty(*problem) ? std::move(problem) : std::nullopt;
  }

  const Problem& problem_;
  const Resizer& resizer_;
  absl::FunctionRef<bool(const Problem&)> keeps_programs_;
  Dims own_;
  Pitch pitch_ = Pitch::kTight;
};

}  // namespace

std::vector<Problem> WithEveryTail(const Problem& problem, const Resizer& resizer,
                                   const Dims& least, int64_t elements,
                                   absl::FunctionRef<bool(const Problem&)> keeps_programs,
                                   Random& random) {
  return TailEnumerator(problem, resizer, least, keeps_programs).Enumerate(elements, random);
}

}  // namespace tessera::conformance
