#include "core/ops/expression.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/ops/checks.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera {
namespace {

using absl::StrCat;
using enum DataType;
using Step = Expression::Step;
using Words = std::vector<absl::string_view>;

// Each function that a step can name.
struct Vocabulary {
  Vocabulary() {
    AddFunctionsOf<Unary>();
    AddFunctionsOf<Binary>();
    AddFunctionsOf<Relation>();
    AddOperators<Classify, Where, TypeCast, Quantize, Dequantize>();
  }

  template <typename Op>
  void AddFunctionsOf() {
    int index = 0;
    for (const std::string& name : Op::FunctionNames()) {
      names.push_back(name);
      functions.emplace_back(Op{.function = static_cast<typename Op::Function>(index++)});
    }
  }

  template <typename... Ops>
  void AddOperators() {
    (names.push_back(Ops::signature().name), ...);
    (functions.emplace_back(Ops()), ...);
  }

  std::vector<std::string> names;
  std::vector<Step::Function> functions;
};

template <typename... Ops>
bool Is(const Step& step) {
  return (std::holds_alternative<Ops>(step.function) || ...);
}

// The slots of its operator that a step's operands fill.
std::vector<std::string> SlotsOf(const Step& step) {
  if (Is<Where>(step)) return {"condition", "a", "b"};
  if (Is<Binary, Relation>(step)) return {"a", "b"};
  return {"src"};
}

// Null if its operator has no such flag.
bool* SaturateFlag(Step& step) {
  return std::visit(
      [](auto& op) -> bool* {
        if constexpr (requires { op.saturate; }) return &op.saturate;
        return nullptr;
      },
      step.function);
}

// The arguments after the operands.
absl::Status ReadNumbers(const Words& numbers, Step& step) {
  if (auto* unary = std::get_if<Unary>(&step.function)) {
    if (numbers.size() > 2) return InvalidArgument("only alpha and beta may follow its operand");
    for (size_t i = 0; i < numbers.size(); ++i) {
      TESSERA_ASSIGN_OR_RETURN((i == 0 ? unary->alpha : unary->beta), ParseFloat(numbers[i]));
    }
    unary->Complete({});
  } else if (auto* kinds = std::get_if<Classify>(&step.function)) {
    if (numbers.size() != 3 ||
        std::ranges::count(numbers, "0") + std::ranges::count(numbers, "1") != 3)
      return InvalidArgument("three flags must follow its operand, each 0 or 1");
    *kinds = {numbers[0] == "1", numbers[1] == "1", numbers[2] == "1"};
  } else if (Is<Quantize, Dequantize>(step)) {
    if (numbers.size() != 2)
      return InvalidArgument("a scale and a zero point must follow its operand");
    TESSERA_ASSIGN_OR_RETURN(step.quantization.scales[0], ParseFloat(numbers[0]));
    TESSERA_ASSIGN_OR_RETURN(step.quantization.zero_point, ParseInt32(numbers[1]));
  } else if (!numbers.empty()) {
    return InvalidArgument("it has too many operands");
  }
  return absl::OkStatus();
}

absl::StatusOr<Step> ParseStep(absl::string_view text, const Vocabulary& vocabulary) {
  const Words parts = absl::StrSplit(text, absl::ByAnyChar("()"));
  if (parts.size() != 3 || text.find('(') > text.find(')') || text.find(')') == text.npos ||
      text.find_first_of(" \t\n\v\f\r") != text.npos) {
    return InvalidArgument("a step must be FUNCTION(OPERAND,...), without spaces or nesting");
  }
  TESSERA_ASSIGN_OR_RETURN(const int index, FindName("function", parts[0], vocabulary.names));
  Step step = {vocabulary.functions[index]};
  const Words arguments = absl::StrSplit(parts[1], ',');
  const auto operands = std::ssize(SlotsOf(step));
  if (std::ssize(arguments) < operands) return InvalidArgument("it needs ", operands, " operands");
  for (const absl::string_view operand : std::span(arguments).first(operands))
    step.operands.emplace_back(operand);
  TESSERA_RETURN_IF_ERROR(ReadNumbers({arguments.begin() + operands, arguments.end()}, step));

  absl::string_view rest = parts[2];
  if (bool* saturate = SaturateFlag(step)) *saturate = absl::ConsumeSuffix(&rest, ":saturate");
  if (Is<TypeCast, Quantize>(step)) {
    if (!absl::ConsumePrefix(&rest, ":")) return InvalidArgument("it needs a type, as in :u8");
    TESSERA_ASSIGN_OR_RETURN(step.type, ParseDataType(rest));
  } else if (!rest.empty()) {
    return InvalidArgument(Quote(rest), " cannot follow it");
  }
  return step;
}

std::string FormatStep(Step step) {
  std::string text = std::visit(
      []<typename Op>(const Op& op) {
        if constexpr (requires { op.function; }) {
          static const std::vector<std::string> kNames = Op::FunctionNames();
          return kNames[static_cast<size_t>(op.function)];
        }
        return Op::signature().name;
      },
      step.function);
  absl::StrAppend(&text, "(", absl::StrJoin(step.operands, ","));
  if (auto* unary = std::get_if<Unary>(&step.function)) {
    unary->Complete({});
    if (unary->alpha.given() || unary->beta.given())
      absl::StrAppend(&text, ",", FormatFloat(unary->alpha));
    if (unary->beta.given()) absl::StrAppend(&text, ",", FormatFloat(unary->beta));
  } else if (const auto* kinds = std::get_if<Classify>(&step.function)) {
    for (const bool flag : {kinds->nan, kinds->positive_infinity, kinds->negative_infinity})
      text += flag ? ",1" : ",0";
  } else if (Is<Quantize, Dequantize>(step)) {
    absl::StrAppend(&text, ",", FormatFloat(step.quantization.scales[0]), ",",
                    step.quantization.zero_point);
  }
  const bool* saturate = SaturateFlag(step);
  return StrCat(text, ")", Is<TypeCast, Quantize>(step) ? StrCat(":", NameOf(step.type)) : "",
                saturate != nullptr && *saturate ? ":saturate" : "");
}

// Infers a step's type, by the rules of its operator. `types` are those of the values that it may
// read.
absl::StatusOr<DataType> ResultType(const Step& step,
                                    const std::map<std::string, DataType>& types) {
  const std::vector<std::string> slots = SlotsOf(step);
  TensorInfos tensors;
  for (size_t i = 0; i < slots.size(); ++i) {
    const auto found = types.find(step.operands[i]);
    if (found == types.end())
      return InvalidArgument(Quote(step.operands[i]), " is no input or earlier result");
    tensors[slots[i]] = TensorInfo(IsFloat(found->second) ? kF32 : found->second, {});
  }
  if (Is<TypeCast, Quantize>(step)) tensors["dst"] = TensorInfo(step.type, {});
  if (Is<Quantize>(step) && !IsFloat(tensors.at("src").dtype))
    return InvalidArgument("it needs a float; dequantize or cast its operand first");
  if (Is<Quantize, Dequantize>(step)) {
    TensorInfo& integers = tensors.at(Is<Quantize>(step) ? "dst" : "src");
    integers.quantization = step.quantization;
    TESSERA_RETURN_IF_ERROR(integers.Validate());
  }
  TESSERA_ASSIGN_OR_RETURN(
      const TensorInfos outputs,
      std::visit([&](const auto& op) { return op.Outputs(tensors); }, step.function));
  return outputs.at("dst").dtype;
}

}  // namespace

const Signature& Expression::signature() {
  static const Signature kSignature = [] {
    Signature all = {.name = "expression",
                     .summary = "several elementwise operators in one kernel",
                     .slots = {{InputName(0)}},
                     .dtypes = ElementwiseTypes(),
                     .accuracy = "[Its steps' ranges](elementwise.md#expressions)",
                     .compute_library = "Dynamic fusion"};
    for (int i = 1; i < kMaxInputs; ++i)
      all.slots.push_back({InputName(i), Slot::Role::kOptionalInput});
    all.slots.push_back({"dst", Slot::Role::kOutput});
    return all;
  }();
  return kSignature;
}

void Expression::Visit(AttributeVisitor& visitor) { visitor.Word("steps", steps); }

std::string Expression::InputName(size_t index) { return StrCat("src", index); }
std::string Expression::ResultName(size_t index) { return StrCat("t", index); }

std::string Expression::Format(std::span<const Step> steps) {
  return absl::StrJoin(steps, ";",
                       [](std::string* text, const Step& step) { *text += FormatStep(step); });
}

absl::StatusOr<std::vector<Step>> Expression::Parse(const TensorInfos& tensors) const {
  if (steps.empty()) return InvalidArgument("steps is missing; add one such as steps=relu(src0)");
  const Words texts = absl::StrSplit(steps, ';');
  if (texts.size() > kMaxSteps)
    return InvalidArgument("there are ", texts.size(), " steps; the limit is ", kMaxSteps);
  std::map<std::string, DataType> types;
  for (const auto& [slot, info] : tensors) {
    if (slot != "dst") types[slot] = info.dtype;
  }
  static const Vocabulary kVocabulary;
  std::vector<Step> parsed;
  std::set<std::string> read = {ResultName(texts.size() - 1)};
  for (const absl::string_view text : texts) {
    const std::string name = ResultName(parsed.size());
    absl::StatusOr<Step> step = ParseStep(text, kVocabulary);
    const absl::StatusOr<DataType> type = step.ok() ? ResultType(*step, types) : step.status();
    if (!type.ok()) return WithContext(StrCat(name, ", ", Quote(text)), type.status());
    types[name] = step->type = *type;
    read.insert(step->operands.begin(), step->operands.end());
    parsed.push_back(*std::move(step));
  }
  for (const auto& [name, type] : types) {
    if (!read.contains(name)) return InvalidArgument("no step reads ", name);
  }
  return parsed;
}

absl::StatusOr<TensorInfos> Expression::Outputs(const TensorInfos& tensors) const {
  for (const auto& [slot, info] : tensors)
    TESSERA_RETURN_IF_ERROR(CheckType(slot, info, signature().dtypes));
  TESSERA_RETURN_IF_ERROR(CheckNotQuantized(tensors, "give them to a quantize or dequantize step"));
  TESSERA_ASSIGN_OR_RETURN(const std::vector<Step> parsed, Parse(tensors));
  const DataType type = parsed.back().type;
  TESSERA_ASSIGN_OR_RETURN(const TensorInfo dst, BroadcastDst(tensors, type));
  TESSERA_RETURN_IF_ERROR(
      WithContext("to suit the last step",
                  CheckType("dst", dst, IsFloat(type) ? FloatTypes() : std::vector{type})));
  return TensorInfos{{"dst", dst}};
}

}  // namespace tessera
