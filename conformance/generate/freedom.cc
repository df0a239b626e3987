#include "conformance/generate/freedom.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tessera::conformance {

Freedom::Freedom(const DryRun& dry_run, const Numbers& numbers, const Variant& variant,
                 const ProgramSet& programs)
    : dry_run_(dry_run), numbers_(numbers), variant_(variant), programs_(programs) {
  for (size_t i = 0; const Numbers::Number& number : numbers.all()) {
    const int64_t own = numbers.own()[i];
    records_.push_back({number.low, number.high, own, own, {{AlignmentOf(i++, own), true}}});
  }
}

Dims Freedom::Least() {
  Dims least = numbers_.own();
  Dims floor(numbers_.dimension_count(), 0);
  for (int round = 0; round < 12; ++round) {
    Dims wanted = least;
    for (size_t i = 0; i < floor.size(); ++i) {
      const auto middle = static_cast<int64_t>(std::sqrt(static_cast<double>(floor[i] * least[i])));
      wanted[i] = std::min(least[i], NearestWithSameAlignment(least[i], middle + 1, true));
    }
    Approach(wanted, least);
    for (size_t i = 0; i < floor.size(); ++i)
      floor[i] = least[i] > wanted[i] ? wanted[i] : floor[i];
  }
  return least;
}

void Freedom::Probe(const Dims& from) {
  for (const int step : {1, -1}) {
    Dims wanted = from;
    for (size_t i = 0; i < from.size(); ++i) {
      const int64_t next = i < numbers_.dimension_count()
                               ? NearestWithSameAlignment(from[i], from[i] + 1, /*upwards=*/true)
                               : from[i] + step;
      if (records_[i].least == records_[i].most && Allows(i, next)) wanted[i] = next;
    }
    Dims values = from;
    Approach(wanted, values);
  }
}

// Kernels leave out the code for an axis of 1, so that counts as an alignment of its own.
int64_t Freedom::AlignmentOf(size_t number, int64_t value) const {
  return number >= numbers_.dimension_count() || value == 1 ? 0
                                                            : std::gcd(value, kSpecialisedDivisor);
}

bool Freedom::IsKnown(size_t number, int64_t value) const {
  const Record& record = records_[number];
  return value >= record.least && value <= record.most &&
         record.aligns.contains(AlignmentOf(number, value));
}

bool Freedom::Allows(size_t number, int64_t value) const {
  constexpr size_t kMostUnexplained = 3;
  const Record& record = records_[number];
  if (value < record.low || value > record.high || record.refused.contains(value)) return false;
  const auto tried = record.aligns.find(AlignmentOf(number, value));
  if (tried != record.aligns.end()) return tried->second;
  // If both the size and the alignment are new, a refusal teaches little.
  return (value > record.least && value < record.most) ||
         (value < record.most + kSpecialisedDivisor && record.refused.size() < kMostUnexplained);
}

void Freedom::Refuse(size_t number, int64_t value) {
  Record& record = records_[number];
  const bool inside = value >= record.least && value <= record.most;
  if (inside == record.aligns.contains(AlignmentOf(number, value))) {
    record.refused.insert(value);
  } else if (inside) {
    record.aligns[AlignmentOf(number, value)] = false;
  } else if (value > record.most) {
    record.high = value - 1;
  } else {
    record.low = value + 1;
  }
}

bool Freedom::Keeps(const Problem& problem) {
  const auto [trial, added] = trials_.try_emplace(FormatProblem(problem));
  if (!added) return trial->second;
  const std::optional<ProgramSet> own = dry_run_.ProgramsOf(problem, variant_);
  // An empty tensor may leave a kernel nothing to do. Each launch costs more than a small case.
  return trial->second =
             own && own->launches <= 3 * programs_.launches + 32 &&
             (IsEmpty(problem) ? programs_.Include(*own) : own->sources == programs_.sources);
}

void Freedom::Approach(const Dims& wanted, Dims& values) {
  std::vector<size_t> changed;
  for (const bool known : {true, false}) {
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i] != values[i] && IsKnown(i, wanted[i]) == known) changed.push_back(i);
    }
  }
  if (!changed.empty()) Apply(changed, wanted, values);
}

// Finds the changes that are refused by bisection. Those that are known to be good come first.
void Freedom::Apply(std::span<const size_t> changed, const Dims& wanted, Dims& values) {
  Dims next = values;
  for (const size_t i : changed) next[i] = wanted[i];
  const std::optional<Problem> problem = With(next);
  bool keeps = problem && Keeps(*problem);
  const auto is_known = [&](size_t i) { return IsKnown(i, wanted[i]); };
  if (!keeps && changed.size() > 1) {
    size_t cut = std::ranges::find_if_not(changed, is_known) - changed.begin();
    if (cut % changed.size() == 0) cut = changed.size() / 2;
    Apply(changed.first(cut), wanted, values);
    return Apply(changed.subspan(cut), wanted, values);
  }
  // The operator may take a size once the others change.
  if (!problem && changed[0] < numbers_.size_count()) return;
  // Often the programs depend on a row's alignment rather than its length. Then rows are padded.
  const size_t first = changed[0];
  if (!keeps && !records_[first].aligns.contains(AlignmentOf(first, next[first]))) {
    const std::optional<Problem> padded = numbers_.With(next, Pitch::kSameAlignment);
    keeps = padded && Keeps(*padded);
    if (keeps) pitch_ = Pitch::kSameAlignment;
  }
  if (!keeps) return Refuse(first, next[first]);
  for (const size_t i : changed) {
    values[i] = next[i];
    records_[i].least = std::min(records_[i].least, next[i]);
    records_[i].most = std::max(records_[i].most, next[i]);
    records_[i].aligns[AlignmentOf(i, next[i])] = true;
  }
}

}  // namespace tessera::conformance
