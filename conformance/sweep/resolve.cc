#include "conformance/sweep/resolve.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "conformance/sweep/dimensions.h"
#include "conformance/sweep/keys.h"
#include "conformance/sweep/placement.h"
#include "conformance/sweep/shape_rules.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::conformance {
namespace {

constexpr int kDeepestName = 32;

absl::Status Illegal(const absl::Status& status) {
  return absl::FailedPreconditionError(status.message());
}

absl::StatusOr<std::vector<float>> ParseFloats(absl::string_view text) {
  std::vector<float> values;
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    TESSERA_ASSIGN_OR_RETURN(values.emplace_back(), ParseFloat(item));
  }
  return values;
}

// Rewrites the words step by step, until they are a case line's.
class Resolver {
 public:
  explicit Resolver(const Operator& op) : op_(op.WithDefaultAttributes()) {}

  absl::StatusOr<Resolved> Run(absl::string_view text) {
    TESSERA_RETURN_IF_ERROR(WithContext(op_.name(), Read(text)));
    for (auto& [name, word] : words_)
      TESSERA_RETURN_IF_ERROR(WithContext(op_.name() + ": " + name, Simplify(name, word)));
    TESSERA_RETURN_IF_ERROR(AddShapes());
    TESSERA_ASSIGN_OR_RETURN(Case c, Parse());
    TESSERA_ASSIGN_OR_RETURN(c.problem, Adjusted(std::move(c.problem)));
    return Resolved{std::move(c), variant_pattern_};
  }

 private:
  using enum Key::Kind;
  struct Word {
    const Key* key;
    std::string text;
    bool of_case = true;  // It goes into the case line.
  };

  absl::Status Read(absl::string_view text) {
    for (const absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
      if (word == op_.name()) continue;
      const std::pair<std::string, std::string> parts =
          absl::StrSplit(word, absl::MaxSplits('=', 1));
      TESSERA_ASSIGN_OR_RETURN(const Key* key, FindKey(op_, parts.first));
      if (!words_.emplace(parts.first, Word{key, parts.second, key->kind <= kShape}).second)
        return InvalidArgument(Quote(parts.first), " is given twice");
    }
    std::set<std::string> absent;
    for (const auto& [name, word] : words_) {
      if (word.key->kind == kShape && word.text == "no" && !word.key->all.empty())
        absent.insert(name);
    }
    std::erase_if(words_, [&](const auto& word) { return absent.contains(word.second.key->slot); });
    return absl::OkStatus();
  }

  absl::StatusOr<Dims> Calculate(absl::string_view text, int depth) {
    if (depth > kDeepestName) return InvalidArgument(Quote(text), " depends on itself");
    return Evaluate(text, [&](absl::string_view name) -> absl::StatusOr<Dims> {
      used_.emplace(name);
      if (const auto known = values_.find(name); known != values_.end()) return known->second;
      if (const auto word = words_.find(name); word != words_.end()) {
        TESSERA_ASSIGN_OR_RETURN(const Dims value, Calculate(word->second.text, depth + 1));
        return values_[word->first] = value;
      }
      const ShapeRules defaults(op_);
      for (const ShapeRules::Dimension& dimension : defaults.dimensions()) {
        if (dimension.name == name && !dimension.fallback.empty())
          return Calculate(dimension.fallback, depth + 1);
      }
      if (defaults.attributes().contains(name)) return defaults.attributes().find(name)->second;
      return InvalidArgument(Quote(name), " is not an integer, or a name that the line gives");
    });
  }

  absl::Status Simplify(const std::string& name, Word& word) {
    const Key& key = *word.key;
    absl::string_view text = word.text;
    if (key.kind == kPlacement) {
      TESSERA_ASSIGN_OR_RETURN(const int index, FindName("value", text, key.all));
      placement_ = static_cast<Placement>(index);
    } else if (key.kind == kRange) {
      TESSERA_ASSIGN_OR_RETURN(const std::vector<float> ends, ParseFloats(text));
      if (ends.size() != 2 || !(ends[0] <= 0 && 0 <= ends[1] && ends[0] < ends[1]) ||
          !std::isfinite(ends[1] - ends[0]))
        return InvalidArgument(Quote(text), " is not LOW,HIGH with 0 between them");
      ranges_[key.slot] = {ends[0], ends[1]};
    } else if (name == key.slot + "_scale" && absl::ConsumeSuffix(&text, ",...")) {
      TESSERA_ASSIGN_OR_RETURN(channel_scales_[key.slot], ParseFloats(text));
      word.text.resize(word.text.find(','));
    } else if (name == "variant") {
      if (text == "all" || absl::StrContains(text, '*'))
        variant_pattern_ = text == "all" ? "*" : word.text;
      word.of_case = variant_pattern_.empty() && text != "default";
    } else if (key.kind == kShape && text == "yes" && !key.all.empty()) {
      word.of_case = false;
    } else if (key.kind == kDimension ||
               (key.kind != kText && key.kind != kOwnName && !IsLiteral(text))) {
      TESSERA_ASSIGN_OR_RETURN(const Dims values, Calculate(text, 0));
      if (key.kind != kIntegers && std::ranges::any_of(values, [](int64_t n) { return n < 0; }))
        return absl::FailedPreconditionError(Quote(text) + " is negative; a range is written 1..9");
      word.text = key.kind == kIntegers ? absl::StrJoin(values, ",") : FormatDims(values);
      if (key.kind == kDimension) dimensions_[name] = values;
    }
    return absl::OkStatus();
  }

  // Whether the text has no name and no arithmetic, so that the parser of case lines judges it.
  static bool IsLiteral(absl::string_view text) {
    for (const absl::string_view item : absl::StrSplit(text, absl::ByAnyChar("x,"))) {
      if (item.find_first_not_of("0123456789. ", item.find_first_of("+-") == 0) < item.size())
        return false;
    }
    return true;
  }

  std::string Line() const {
    std::string line = op_.name();
    for (const auto& [name, word] : words_) {
      if (word.of_case) absl::StrAppend(&line, " ", name, "=", word.text);
    }
    // Without a scale, dst may default to a float. Its range then replaces this one.
    if (ranges_.contains("dst") && !words_.contains("dst_scale")) line += " dst_scale=1";
    return line;
  }

  absl::StatusOr<Case> Parse() const {
    const std::string line = Line();
    absl::StatusOr<Case> c = ParseCase(line, {&op_, 1});
    if (c.ok() || !ParseAttributes(line, {&op_, 1}).ok()) return c;
    return Illegal(c.status());
  }

  // Writes the shapes of the inputs that are asked for, or that a line with dimensions must have.
  absl::Status AddShapes() {
    std::vector<std::string> wanted;
    for (const Slot& slot : op_.signature().slots) {
      const auto word = words_.find(slot.name);
      if (word != words_.end() ? !word->second.of_case
                               : slot.role == Slot::Role::kInput && !dimensions_.empty())
        wanted.push_back(slot.name);
    }
    if (wanted.empty() && dimensions_.empty()) return absl::OkStatus();
    TESSERA_ASSIGN_OR_RETURN(const Operator op, ParseAttributes(Line(), {&op_, 1}));
    const ShapeRules rules(op);
    Names spelled = rules.attributes();  // What the line's own shapes say.
    Names names = dimensions_;
    names.insert(spelled.begin(), spelled.end());
    for (const Slot& slot : op_.signature().slots) {
      const auto word = words_.find(slot.name);
      if (word == words_.end() || !word->second.of_case || slot.role == Slot::Role::kOutput)
        continue;
      const Dims shape = ParseDims(word->second.text).value_or(Dims());
      rules.Read(slot.name, shape, names);
      rules.Read(slot.name, shape, spelled);
    }
    for (const auto& [name, fallback, is_shape] : rules.dimensions()) {
      if (!is_shape && names.contains(name) && names.at(name).size() != 1)
        return InvalidArgument(op_.name(), ": ", name, " is one number, not a shape");
      if (fallback.empty() || names.contains(name)) continue;
      if (const auto value = Evaluate(fallback, names); value.ok()) names[name] = *value;
    }
    for (const std::string& slot : wanted) TESSERA_RETURN_IF_ERROR(AddShape(rules, slot, names));
    for (const auto& [name, value] : dimensions_) {
      if (used_.contains(name)) continue;
      if (!spelled.contains(name))
        return InvalidArgument(op_.name(), ": no shape follows from ", name, " on this line");
      if (spelled.at(name) != value)
        return Illegal(InvalidArgument(op_.name(), ": ", name, " is ", FormatDims(value),
                                       ", but the line's shapes make it ",
                                       FormatDims(spelled.at(name))));
    }
    return absl::OkStatus();
  }

  absl::Status AddShape(const ShapeRules& rules, const std::string& slot, Names& names) {
    absl::Status status = InvalidArgument("it has no usual shape; spell it out");
    for (const absl::string_view pattern : rules.PatternsOf(slot)) {
      if (pattern == kOutputShape) {
        const auto all = words_;
        std::erase_if(words_, [&](const auto& word) { return word.second.key->slot == slot; });
        TESSERA_ASSIGN_OR_RETURN(const Case without, Parse());
        words_ = all;
        names[kOutputShape] = without.problem.tensor(kOutputShape).shape;
      }
      const absl::StatusOr<Dims> shape = ShapeRules::Write(pattern, names);
      if (shape.ok()) {
        for (const auto& [name, value] : dimensions_) {
          if (Mentions(pattern, name)) used_.insert(name);
        }
        if (std::ranges::any_of(*shape, [](int64_t n) { return n < 0; }))
          return absl::FailedPreconditionError(op_.name() + ": an extent is negative");
        words_[slot] = {FindKey(op_, slot).value(), FormatDims(*shape)};
        return absl::OkStatus();
      }
      if (!absl::IsNotFound(shape.status())) return WithContext(op_.name(), shape.status());
      status = InvalidArgument("its shape needs the dimension ", shape.status().message());
    }
    return WithContext(op_.name() + ": " + slot, status);
  }

  absl::StatusOr<Problem> Adjusted(Problem problem) const {
    if (placement_ != Placement::kDense || !ranges_.empty()) {
      TensorInfos tensors = problem.tensors();
      for (auto& [slot, info] : tensors) {
        if (!words_.contains(slot + "_strides") && !words_.contains(slot + "_offset"))
          Place(placement_, /*row_axes=*/1, info);
        if (!ranges_.contains(slot) || !IsInteger(info.dtype) || SizeOf(info.dtype) > 2) continue;
        const auto [low, high] = ranges_.at(slot);
        const double scale =
            (high - low) / static_cast<double>(MaxOf(info.dtype) - MinOf(info.dtype));
        info.quantization = {{static_cast<float>(scale)},
                             static_cast<int32_t>(MinOf(info.dtype) - std::lround(low / scale))};
      }
      absl::StatusOr<Problem> placed = Problem::Create(problem.op(), std::move(tensors));
      if (!placed.ok()) return Illegal(placed.status());
      problem = *std::move(placed);
    }
    for (const auto& [slot, scales] : channel_scales_) {
      if (problem.Find(slot)) problem = WithChannelScales(std::move(problem), slot, scales);
    }
    return problem;
  }

  const Operator op_;
  std::map<std::string, Word, std::less<>> words_;
  Names values_;      // Of the words that others have used.
  Names dimensions_;  // Those that the line gives.
  std::set<std::string> used_;
  Placement placement_ = Placement::kDense;
  std::map<std::string, std::pair<double, double>> ranges_;
  std::map<std::string, std::vector<float>> channel_scales_;
  std::string variant_pattern_;
};

}  // namespace

absl::StatusOr<Resolved> Resolve(const Operator& op, absl::string_view words) {
  return Resolver(op).Run(words);
}

}  // namespace tessera::conformance
