#include "conformance/check/shrink.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace tessera::conformance {
namespace {

// A line's values by key.
using Words = std::map<std::string, std::string>;

// One whole number in a shape or an attribute.
struct Extent {
  std::string key;
  size_t position = 0;
  int64_t value = 0;
};

bool IsPlacement(absl::string_view key) {
  return std::ranges::any_of(
      std::array{"_strides", "_offset", "_storage", "_constant", "_alignment"},
      [&](const char* end) { return absl::EndsWith(key, end); });
}

bool IsScales(absl::string_view key) { return absl::EndsWith(key, "_scale"); }

char SeparatorOf(absl::string_view value) { return absl::StrContains(value, ',') ? ',' : 'x'; }

std::vector<std::string> ItemsOf(absl::string_view value) {
  return absl::StrSplit(value, SeparatorOf(value));
}

std::string Joined(std::span<const std::string> items, absl::string_view like) {
  return absl::StrJoin(items, std::string(1, SeparatorOf(like)));
}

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

std::vector<Extent> ExtentsOf(const Words& words) {
  std::vector<Extent> extents;
  for (const auto& [key, value] : words) {
    if (IsPlacement(key) || IsScales(key) || absl::EndsWith(key, "_zero_point")) continue;
    const std::vector<std::string> items = ItemsOf(value);
    for (size_t i = 0; i < items.size(); ++i) {
      int64_t number = 0;
      if (absl::SimpleAtoi(items[i], &number) && number > 1) extents.push_back({key, i, number});
    }
  }
  return extents;
}

// With each extent, a multiple of `from`, as the same multiple of `to`.
Words Scaled(Words words, std::span<const Extent> extents, int64_t from, int64_t to) {
  for (const Extent& extent : extents) {
    std::string& value = words.at(extent.key);
    std::vector<std::string> items = ItemsOf(value);
    items[extent.position] = absl::StrCat(extent.value / from * to);
    value = Joined(items, value);
  }
  return words;
}

// Lists of `from` scales keep the first `to`.
Words WithFewerScales(Words words, int64_t from, int64_t to) {
  for (auto& [key, value] : words) {
    if (!IsScales(key)) continue;
    const std::vector<std::string> items = ItemsOf(value);
    if (std::ssize(items) == from) value = Joined(std::span(items).first(to), value);
  }
  return words;
}

// The sets of extents that may have to change along with `extent`, smallest first: a dimension that
// several tensors share, or one that holds a few of another.
std::vector<std::vector<Extent>> LinkedExtentSets(const Extent& extent, const Words& words) {
  std::vector<Extent> others;
  for (const Extent& other : ExtentsOf(words)) {
    if (other.value % extent.value == 0 &&
        (other.key != extent.key || other.position != extent.position))
      others.push_back(other);
  }
  std::ranges::stable_sort(others, {}, &Extent::value);
  constexpr size_t kMostOthers = 9;
  others.resize(std::min(others.size(), kMostOthers));
  std::vector<std::vector<Extent>> sets(size_t{1} << others.size(), {extent});
  for (size_t set = 0; set < sets.size(); ++set) {
    for (size_t i = 0; i < others.size(); ++i) {
      if ((set >> i & 1) != 0) sets[set].push_back(others[i]);
    }
  }
  std::ranges::stable_sort(sets, {}, &std::vector<Extent>::size);
  return sets;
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
      ShrinkExtents();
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
      single[key] = ItemsOf(value).front();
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

  void ShrinkExtents() {
    std::vector<Extent> extents = ExtentsOf(words_);
    std::ranges::stable_sort(extents, std::greater(), &Extent::value);
    for (const Extent& extent : extents) {
      if (TryValue(extent, 1) || TryValue(extent, 2)) continue;
      // Steps of a power of two find a threshold by bisection, and keep an alignment while they
      // can.
      for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(extent.value)); step > 0;
           step /= 2) {
        TryValue(extent, Current(extent).value - step);
      }
    }
  }

  // As it stands now, or with the value 0 if it is gone.
  Extent Current(const Extent& earlier) const {
    for (const Extent& extent : ExtentsOf(words_)) {
      if (extent.key == earlier.key && extent.position == earlier.position) return extent;
    }
    return {};
  }

  bool TryValue(const Extent& earlier, int64_t to) {
    const Extent extent = Current(earlier);
    if (stopped_ || to < 1 || to >= extent.value) return false;
    // The smallest valid set may only have turned an operand into a broadcast, so the next is tried
    // too.
    constexpr int kTries = 2;
    int tries = 0;
    for (const std::vector<Extent>& linked : LinkedExtentSets(extent, words_)) {
      const Words scaled = Scaled(words_, linked, extent.value, to);
      std::optional<Case> candidate = Parse(scaled);
      if (!candidate) candidate = Parse(WithFewerScales(scaled, extent.value, to));
      if (Try(candidate)) return true;
      if (candidate && ++tries == kTries) break;
    }
    return false;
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
