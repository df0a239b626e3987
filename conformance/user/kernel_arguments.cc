#include "conformance/user/kernel_arguments.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>
#include <variant>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "conformance/sweep/arithmetic.h"
#include "conformance/sweep/shape_rules.h"
#include "core/math.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::conformance {
namespace {

// The longest list that an attribute has: a pad before and after each axis.
constexpr int kLongestList = 2 * kMaxRank;

std::optional<ScalarValue> NumberIn(absl::string_view text) {
  if (const absl::StatusOr<int64_t> integer = ParseInt64(text); integer.ok()) return *integer;
  if (const absl::StatusOr<double> real = ParseDouble(text); real.ok()) return *real;
  return std::nullopt;
}

template <typename... Parts>
absl::Status DoesNotTake(const Parts&... what) {
  return Unimplemented("the kernel does not take ", what...);
}

}  // namespace

DataType LineType(const Problem& problem) {
  const std::vector<Slot>& slots = problem.op().signature().slots;
  const auto plain = std::ranges::find_if(slots, [&](const Slot& slot) {
    return !slot.implied_dtype && problem.Find(slot.name) != nullptr;
  });
  return (plain == slots.end() ? problem.tensors().begin()->second : problem.tensor(plain->name))
      .dtype;
}

CaseNumbers::CaseNumbers(const KernelText& kernel, const Problem& problem,
                         Variant::Parameters tuned)
    : kernel_(kernel), problem_(problem), tuned_(std::move(tuned)) {
  const auto use = [&](const std::string& expression) {
    for (const std::string& token : Tokens(expression)) {
      if ((absl::ascii_isalpha(token[0]) || token[0] == '_') && !tuned_.contains(token))
        used_.insert(absl::AsciiStrToLower(token));
    }
  };
  AddDimensions();
  AddAttributes();
  AddTensors();
  for (const KernelText::Parameter& parameter : kernel.parameters) {
    if (!parameter.tensor()) use(parameter.name);
  }
  for (const auto& sizes : {kernel.global, kernel.local}) std::ranges::for_each(sizes, use);
  for (const auto& [name, expression] : kernel.lets) use(expression);
  for (const auto& [name, expression] : kernel.lets) known_.insert(name);
  for (const KernelText::Condition& condition : kernel.conditions) {
    use(condition.left);
    if (TextOf(condition) == nullptr) use(condition.right);
  }
}

void CaseNumbers::AddDimensions() {
  const ShapeRules rules(problem_.op());
  Names names = rules.attributes();
  for (const std::string& slot : problem_.inputs())
    rules.Read(slot, problem_.tensor(slot).shape, names);
  for (const ShapeRules::Dimension& dimension : rules.dimensions()) {
    known_.insert(dimension.name);
    if (!names.contains(dimension.name)) continue;
    const Dims& extents = names.at(dimension.name);
    values_[dimension.name] = SaturatingProduct(extents);
    // Even a batch of 1 moves the other axes.
    dimensions_[dimension.name] = dimension.is_shape ? !extents.empty() : extents != Dims{1};
  }
}

void CaseNumbers::AddAttributes() {
  attributes_ = FormatAttributes(problem_.op(), /*shorten_lists=*/true);
  for (const auto& [key, value, choices] :
       FormatAttributes(problem_.op(), /*shorten_lists=*/false)) {
    known_.insert(key);
    for (int i = 0; i < kLongestList; ++i) known_.insert(absl::StrCat(key, i));
    if (!choices.empty()) values_[key] = std::ranges::find(choices, value) - choices.begin();
    const std::vector<absl::string_view> items = absl::StrSplit(value, ',');
    for (size_t i = 0; i < items.size(); ++i) {
      const std::optional<ScalarValue> number = NumberIn(items[i]);
      if (!number || !choices.empty()) break;
      values_[absl::StrCat(key, i)] = *number;
      if (i == 0 && std::ranges::count(items, items[0]) == std::ssize(items))
        values_[key] = *number;
    }
  }
  FormattedAttribute type = {"dtype", std::string(NameOf(LineType(problem_)))};
  for (const DataType dtype : problem_.op().signature().dtypes)
    type.choices.emplace_back(NameOf(dtype));
  attributes_.push_back(type);
  known_.insert("dtype");
}

void CaseNumbers::AddTensors() {
  for (const Slot& slot : problem_.op().signature().slots) {
    const TensorInfo* found = problem_.Find(slot.name);
    const TensorInfo& info = found != nullptr ? *found : TensorInfo();
    const auto add = [&](const std::string& suffix, bool present, ScalarValue value) {
      known_.insert(slot.name + suffix);
      if (present && found != nullptr) values_[slot.name + suffix] = value;
    };
    add("_size", true, info.elements());
    add("_rank", true, int64_t{info.rank()});
    add("_offset", true, info.offset);
    add("_scale", !info.quantization.per_channel(), double{info.quantization.scales[0]});
    add("_zero_point", true, int64_t{info.quantization.zero_point});
    for (int axis = 0; axis < kMaxRank; ++axis) {
      const bool present = axis < info.rank();
      add(absl::StrCat("_dim", axis), present, present ? info.dim(axis) : 0);
      add(absl::StrCat("_stride", axis), present, present ? info.stride(axis) : 0);
    }
  }
}

absl::Status CaseNumbers::CheckNames() const {
  for (const std::string& name : used_) {
    if (known_.contains(name)) continue;
    // The numbered ones would bury the rest.
    std::vector<std::string> names;
    std::ranges::copy_if(known_, std::back_inserter(names), [&](const std::string& known) {
      return !absl::ascii_isdigit(known.back()) ||
             (known.back() == '0' && values_.contains(known) &&
              !values_.contains(known.substr(0, known.size() - 1)));
    });
    return UnknownName("number", name, names);
  }
  std::set<std::string> later;
  for (const auto& [name, expression] : kernel_.lets) later.insert(name);
  for (const auto& [name, expression] : kernel_.lets) {
    for (const std::string& token : Tokens(expression)) {
      if (later.contains(absl::AsciiStrToLower(token)))
        return InvalidArgument("`let ", name, "` uses ", token, ", which is not yet defined");
    }
    later.erase(name);
  }
  for (const KernelText::Condition& condition : kernel_.conditions) {
    const auto& [left, relation, right] = condition;
    const FormattedAttribute* text = TextOf(condition);
    if (text == nullptr) continue;
    if (relation != "==" && relation != "!=") return InvalidArgument(left, " takes only == and !=");
    for (const absl::string_view value : absl::StrSplit(right, '|')) {
      if (!text->choices.empty())
        TESSERA_RETURN_IF_ERROR(FindName(left, value, text->choices).status());
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<ScalarValue> CaseNumbers::Find(absl::string_view name) const {
  if (const auto found = tuned_.find(name); found != tuned_.end()) return int64_t{found->second};
  const std::string key = absl::AsciiStrToLower(name);
  for (const auto& [defined, expression] : kernel_.lets) {
    if (defined != key) continue;
    if (!lets_.contains(key)) lets_[key] = Evaluate(expression);
    TESSERA_ASSIGN_OR_RETURN(const int64_t value, lets_.at(key));
    return value;
  }
  if (values_.contains(key)) return values_.at(key);
  return Unimplemented("the kernel needs one value of ", key, ", which the case lacks");
}

absl::StatusOr<int64_t> CaseNumbers::Evaluate(absl::string_view expression) const {
  absl::StatusOr<int64_t> result =
      EvaluateNumber(expression, [&](absl::string_view name) -> absl::StatusOr<Dims> {
        TESSERA_ASSIGN_OR_RETURN(const ScalarValue value, Find(name));
        if (const auto* integer = std::get_if<int64_t>(&value)) return Dims{*integer};
        return Unimplemented("the kernel needs ", name, " to be a whole number");
      });
  if (!absl::IsFailedPrecondition(result.status())) return result;
  return Unimplemented("the kernel's ", expression, " overflows or divides by zero");
}

const FormattedAttribute* CaseNumbers::TextOf(const KernelText::Condition& condition) const {
  const auto found = std::ranges::find(attributes_, condition.left, &FormattedAttribute::key);
  if (found == attributes_.end()) return nullptr;
  const bool literal = condition.right.find_first_not_of("0123456789.,|-") == std::string::npos;
  const bool equality = condition.relation == "==" || condition.relation == "!=";
  return !found->choices.empty() || (literal && equality) ? &*found : nullptr;
}

absl::Status CaseNumbers::CheckCondition(const KernelText::Condition& condition) const {
  const auto& [left, relation, right] = condition;
  bool holds = false;
  if (const FormattedAttribute* text = TextOf(condition)) {
    for (const absl::string_view value : absl::StrSplit(right, '|')) {
      const absl::StatusOr<float> real = ParseFloat(value);
      holds |= value == text->value || (real.ok() && real == ParseFloat(text->value));
    }
    holds = holds == (relation == "==");
  } else {
    TESSERA_ASSIGN_OR_RETURN(const int64_t a, Evaluate(left));
    TESSERA_ASSIGN_OR_RETURN(const int64_t b, Evaluate(right));
    const char order = a == b ? '=' : (a < b ? '<' : '>');
    holds = relation == "!=" ? a != b : relation.find(order) != std::string::npos;
  }
  return holds ? absl::OkStatus()
               : Unimplemented("the kernel requires ", left, " ", relation, " ", right);
}

bool CaseNumbers::UsesAttribute(const std::string& key) const {
  for (int i = 0; i < kLongestList; ++i) {
    if (Uses(absl::StrCat(key, i))) return true;
  }
  return Uses(key);
}

absl::Status CaseNumbers::CheckTensor(const std::string& slot, const TensorInfo& info) const {
  if (info.offset != 0 && !Uses(slot + "_offset")) return DoesNotTake(slot, "_offset");
  if (info.quantization.zero_point != 0 && !Uses(slot + "_zero_point"))
    return DoesNotTake(slot, "_zero_point");
  if (info.quantization.scales != Quantization().scales && !Uses(slot + "_scale"))
    return DoesNotTake(slot, "_scale");
  if (IsImage2d(info.storage) || info.elements() == 0) return absl::OkStatus();
  // A kernel can only take an axis to continue the one inside it.
  int64_t assumed = 1;
  for (int axis = info.rank(); axis-- > 0;) {
    const std::string stride = absl::StrCat(slot, "_stride", axis);
    if (Uses(stride)) assumed = info.stride(axis);
    if (info.dim(axis) > 1 && info.stride(axis) != assumed) return DoesNotTake(stride);
    assumed *= info.dim(axis);
  }
  return absl::OkStatus();
}

// A kernel that knows the case by named dimensions, or else by its tensors' axes, must know all.
absl::Status CaseNumbers::CheckExtents() const {
  if (std::ranges::any_of(dimensions_, [&](const auto& entry) { return Uses(entry.first); })) {
    for (const auto& [name, matters] : dimensions_) {
      if (matters && !Uses(name)) return DoesNotTake(name);
    }
    return absl::OkStatus();
  }
  int axes = 0;
  for (const auto& [slot, info] : problem_.tensors()) {
    if (Uses(slot + "_size") || Uses(slot + "_rank")) return absl::OkStatus();
    for (int axis = 0; axis < kMaxRank; ++axis) {
      if (Uses(absl::StrCat(slot, "_dim", axis))) axes = std::max(axes, axis + 1);
    }
  }
  for (const auto& [slot, info] : problem_.tensors()) {
    if (axes > 0 && info.rank() > axes) return DoesNotTake(slot, "_dim", axes);
  }
  return absl::OkStatus();
}

absl::Status CaseNumbers::CheckServed() const {
  for (const KernelText::Condition& condition : kernel_.conditions)
    TESSERA_RETURN_IF_ERROR(CheckCondition(condition));
  const std::vector<FormattedAttribute> defaults = FormatAttributes(
      problem_.op().WithDefaultAttributes().Completed(problem_.tensors()), /*shorten_lists=*/true);
  for (size_t i = 0; i < defaults.size(); ++i) {
    const std::string& key = defaults[i].key;
    if (attributes_[i].value == defaults[i].value || UsesAttribute(key)) continue;
    return DoesNotTake(key, ", as a parameter or by `#pragma tessera require ", key, " == ...`");
  }
  for (const auto& [slot, info] : problem_.tensors())
    TESSERA_RETURN_IF_ERROR(CheckTensor(slot, info));
  return CheckExtents();
}

}  // namespace tessera::conformance
