#include "conformance/check/shrink.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "conformance/sweep/attributes.h"
#include "conformance/sweep/dimensions.h"

namespace tessera::conformance {
namespace {

// A line's values by key.
using Words = std::map<std::string, std::string>;

bool IsPlacement(absl::string_view key) {
  return std::ranges::any_of(
      std::array{"_strides", "_offset", "_storage", "_constant", "_alignment"},
      [&](const char* end) { return absl::EndsWith(key, end); });
}

bool IsScales(absl::string_view key) { return absl::EndsWith(key, "_scale"); }

Words WordsOf(const Problem& problem) {
  Words words;
  const std::string line = FormatProblem(problem);
  for (const absl::string_view word : absl::StrSplit(line, ' ')) {
    if (absl::StrContains(word, '='))
      words.insert(
          std::pair<std::string, std::string>(absl::StrSplit(word, absl::MaxSplits('=', 1))));
  }
  return words;
}

// Removes a word. If it is a tensor's shape, that tensor's strides, scales and the like go too.
Words Without(Words words, const std::string& key) {
  std::erase_if(words, [&](const auto& word) {
    return word.first == key || absl::StartsWith(word.first, key + "_");
  });
  return words;
}

// Lowers `value`, a multiple of `unit`, for as long as `fails` says so of the lower one.
void Lower(int64_t value, int64_t unit, absl::FunctionRef<bool(int64_t)> fails) {
  int64_t units = value / unit;
  if (units < 2 || fails(unit) || (units > 2 && fails(2 * unit))) return;
  // Steps of a power of two find a threshold by bisection, and keep an alignment while they can.
  for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(units)); step > 0; step /= 2) {
    if (step < units && fails((units - step) * unit)) units -= step;
  }
}

class Shrinker {
 public:
  Shrinker(const Case& failing, absl::FunctionRef<Verdict(const Case&)> test)
      : best_(failing), words_(WordsOf(failing.problem)), test_(test), seen_{FormatCase(failing)} {}

  Case Run() {
    for (int before = -1; before != steps_ && !stopped_;) {
      before = steps_;
      MakeDense();
      // Before the rest, as this makes all later checks quick.
      ShrinkDimensions();
      ShrinkAttributes();
      DropWords();
      DropScales();
      DropUnitAxes();
    }
    return best_;
  }

 private:
  std::optional<Case> Parse(const Words& words) const {
    const Operator op = best_.problem.op().WithDefaultAttributes();
    absl::StatusOr<Case> parsed =
        ParseCase(absl::StrCat(op.name(), " ", absl::StrJoin(words, " ", absl::PairFormatter("="))),
                  {&op, 1});
    if (!parsed.ok()) return std::nullopt;
    parsed->variant = best_.variant;
    return *std::move(parsed);
  }

  // Whether the candidate fails, and so has become the best.
  bool Try(const std::optional<Case>& candidate) {
    if (stopped_ || !candidate || !seen_.insert(FormatCase(*candidate)).second) return false;
    const Verdict verdict = test_(*candidate);
    stopped_ = verdict == Verdict::kOutOfBudget;
    if (verdict != Verdict::kFails) return false;
    best_ = *candidate;
    words_ = WordsOf(best_.problem);
    ++steps_;
    return true;
  }

  void MakeDense() {
    Words dense = words_;
    std::erase_if(dense, [](const auto& word) { return IsPlacement(word.first); });
    Try(Parse(dense));
  }

  void DropWords() {
    for (const auto& [key, value] : Words(words_)) {
      if (key == "dtype" || !words_.contains(key)) continue;
      const Words rest = Without(words_, key);
      std::optional<Case> candidate = Parse(rest);
      // Some words go only in pairs, such as an input and its weight.
      for (auto other = rest.begin(); !candidate && other != rest.end(); ++other) {
        if (other->first != "dtype") candidate = Parse(Without(rest, other->first));
      }
      Try(candidate);
    }
  }

  void DropScales() {
    for (const auto& [key, value] : Words(words_)) {
      if (!IsScales(key) || !words_.contains(key)) continue;
      Words single = words_;
      single[key] = value.substr(0, value.find(','));
      Try(Parse(single));
    }
  }

  void DropUnitAxes() {
    const auto drop = [](std::string& shape) {
      if (absl::StartsWith(shape, "1x")) shape.erase(0, 2);
    };
    Words all = words_;
    for (auto& [key, value] : all) drop(value);
    if (Try(Parse(all))) return;
    for (const auto& [key, value] : Words(words_)) {
      Words one = words_;
      if (one.contains(key)) drop(one[key]);
      Try(Parse(one));
    }
  }

  bool TryProblem(const std::optional<Problem>& problem) {
    return problem && Try(Case{*problem, best_.variant});
  }

  void ShrinkDimensions() {
    const Dimensions dimensions(best_.problem);
    Dims extents = dimensions.extents();
    std::vector<size_t> order(extents.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return extents[i]; });
    for (const size_t i : order) {
      const bool divides =
          dimensions.names()[i] == "groups" || dimensions.names()[i] == "key_heads";
      Lower(extents[i], dimensions.step(i), [&](int64_t value) {
        Dims lower = extents;
        lower[i] = value;
        // Each group keeps its channels.
        for (size_t other = 0; divides && other < lower.size(); ++other) {
          if (dimensions.step(other) > 1) lower[other] = extents[other] / extents[i] * value;
        }
        if (!TryProblem(dimensions.Resized(lower))) return false;
        extents = lower;
        return true;
      });
    }
  }

  void ShrinkAttributes() {
    Operator op = best_.problem.op();
    for (const Attribute& attribute : AttributesOf(op)) {
      for (int64_t& integer : attribute.integers) {
        Lower(integer, 1, [&](int64_t value) {
          const int64_t before = std::exchange(integer, value);
          if (TryProblem(WithAttributes(best_.problem, op))) return true;
          integer = before;
          return false;
        });
      }
    }
  }

  Case best_;
  Words words_;  // Of best_.
  absl::FunctionRef<Verdict(const Case&)> test_;
  std::set<std::string> seen_;
  int steps_ = 0;
  bool stopped_ = false;
};

}  // namespace

Case Shrink(const Case& failing, absl::FunctionRef<Verdict(const Case&)> test) {
  return Shrinker(failing, test).Run();
}

}  // namespace tessera::conformance
