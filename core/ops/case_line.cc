#include "core/ops/case_line.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "absl/numeric/int128.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera {
namespace {

// The slot whose type is the line's `dtype`.
const Slot& LeadingSlot(const Signature& signature) {
  const auto found = std::find_if(signature.slots.begin(), signature.slots.end(),
                                  [](const Slot& slot) { return !slot.implied_dtype; });
  return found == signature.slots.end() ? signature.slots.front() : *found;
}

DataType ImpliedType(const Slot& slot, DataType dtype) {
  const DataType usual = slot.implied_dtype.value_or(dtype);
  return IsInteger(dtype) ? slot.implied_quantized_dtype.value_or(usual) : usual;
}

template <typename T, absl::StatusOr<T> (*kParse)(absl::string_view)>
absl::StatusOr<std::vector<T>> ParseList(absl::string_view text) {
  std::vector<T> values;
  if (text.empty()) return values;
  for (const absl::string_view part : absl::StrSplit(text, ',')) {
    TESSERA_ASSIGN_OR_RETURN(const T value, kParse(part));
    values.push_back(value);
  }
  return values;
}

// A list may also be written like a shape.
absl::StatusOr<Dims> ParseIntegers(absl::string_view text) {
  return text.find('x') == absl::string_view::npos ? ParseList<int64_t, ParseInt64>(text)
                                                   : ParseDims(text);
}

// Parses an attribute that may be a 64-bit integer, and refuses one that f64 would round.
absl::StatusOr<double> ParseUnrounded(absl::string_view text) {
  TESSERA_ASSIGN_OR_RETURN(const double value, ParseDouble(text));
  absl::int128 whole = 0;
  if (std::abs(value) <= 0x1p64 && absl::SimpleAtoi(text, &whole) && whole != absl::int128(value))
    return InvalidArgument(Quote(text), " would be rounded, as it has over 53 significant bits");
  return value;
}

absl::StatusOr<bool> ParseFlag(absl::string_view text) {
  bool value = false;
  if (!absl::SimpleAtob(text, &value)) return InvalidArgument(Quote(text), " is not 0 or 1");
  return value;
}

// Hands out a line's values by key, and keeps the first mistake that it meets.
class Reader : public AttributeVisitor {
 public:
  void Add(absl::string_view word) {
    const size_t equals = word.find('=');
    if (equals == absl::string_view::npos) {
      status_.Update(InvalidArgument(Quote(word), " is not KEY=VALUE"));
    } else if (!unread_.emplace(word.substr(0, equals), word.substr(equals + 1)).second) {
      status_.Update(InvalidArgument(Quote(word.substr(0, equals)), " is given twice"));
    }
  }

  bool Has(absl::string_view key) const { return unread_.contains(key); }

  // `value` stays as it is if the key is absent.
  template <typename Parse, typename T>
  void Read(absl::string_view key, Parse parse, T& value) {
    const std::optional<absl::string_view> text = Take(key);
    if (!text) return;
    auto parsed = parse(*text);
    status_.Update(WithContext(key, parsed.status()));
    if (parsed.ok()) value = *std::move(parsed);
  }

  size_t unread() const { return unread_.size(); }

  // To be called after every key that the operator knows has been asked for.
  absl::Status Finish() const {
    if (!status_.ok() || unread_.empty()) return status_;
    return UnknownName("key", unread_.begin()->first, known_);
  }

  void Flag(absl::string_view key, bool& value) override { Read(key, ParseFlag, value); }
  void Integer(absl::string_view key, int64_t& value) override { Read(key, ParseInt64, value); }
  void Real(absl::string_view key, float& value) override { Read(key, ParseFloat, value); }
  void Optional(absl::string_view key, OptionalReal& value) override {
    Read(key, ParseFloat, value);
  }
  void Optional(absl::string_view key, std::optional<double>& value) override {
    Read(key, ParseUnrounded, value);
  }

  void Number(absl::string_view key, double& value) override { Read(key, ParseUnrounded, value); }
  void List(absl::string_view key, Dims& values) override { Read(key, ParseIntegers, values); }
  void Reals(absl::string_view key, std::vector<float>& values) override {
    Read(key, ParseList<float, ParseFloat>, values);
  }

  void Integers(absl::string_view key, int64_t* values, int count) override {
    Dims list(values, values + count);
    Read(key, ParseList<int64_t, ParseInt64>, list);
    if (list.size() == 1) {
      std::fill_n(values, count, list[0]);
    } else if (std::ssize(list) == count) {
      std::copy(list.begin(), list.end(), values);
    } else {
      status_.Update(InvalidArgument(key, " takes 1 or ", count, " numbers, not ", list.size()));
    }
  }

  void Choice(absl::string_view key, int& index, const std::vector<std::string>& names) override {
    const auto parse = [&](absl::string_view text) { return FindName("value", text, names); };
    Read(key, parse, index);
  }

  void Word(absl::string_view key, std::string& value) override {
    if (const std::optional<absl::string_view> text = Take(key)) value = std::string(*text);
  }

 private:
  std::optional<absl::string_view> Take(absl::string_view key) {
    known_.emplace_back(key);
    const auto entry = unread_.extract(key);
    return entry ? std::optional(entry.mapped()) : std::nullopt;
  }

  std::map<absl::string_view, absl::string_view> unread_;
  std::vector<std::string> known_;
  absl::Status status_;
};

// Which of a slot's type, scale and zero point a line gives.
struct Given {
  bool dtype = false;
  bool scale = false;
  bool zero_point = false;
};

// Infers the quantization of an output whose scale the line leaves out, as the operator would from
// the inputs in `tensors`. `said` holds what the line does give, with defaults for the rest.
TensorInfo WithInferredScale(const Operator& op, TensorInfos tensors, const Slot& slot,
                             TensorInfo said, const Given& given) {
  if (given.scale || !IsInteger(said.dtype)) return said;
  for (const Slot& other : op.signature().slots) {
    if (other.role == Slot::Role::kOutput && (other.name != "dst" || slot.name == "dst"))
      tensors.erase(other.name);
  }
  const absl::StatusOr<TensorInfos> outputs = InferOutputs(op, tensors);
  if (!outputs.ok() || !outputs->contains(slot.name)) return said;
  const TensorInfo& inferred = outputs->at(slot.name);
  if (slot.may_widen && !given.dtype && !given.zero_point) said.dtype = inferred.dtype;
  if (said.dtype != inferred.dtype) return said;
  said.quantization.scales = inferred.quantization.scales;
  if (!given.zero_point) said.quantization.zero_point = inferred.quantization.zero_point;
  return said;
}

// What a line says about one slot.
struct SlotWords {
  TensorInfo WithShape(const Dims& fallback) const {
    TensorInfo info = rest;
    info.shape = shape.value_or(fallback);
    info.strides = strides.value_or(TensorInfo(info.dtype, info.shape).strides);
    return info;
  }

  const Slot* slot = nullptr;
  bool mentioned = false;
  Given given;
  std::optional<Dims> shape;
  std::optional<Dims> strides;
  TensorInfo rest;  // A scalar with every other property.
};

SlotWords ReadSlot(Reader& reader, const Slot& slot, DataType dtype) {
  const size_t unread = reader.unread();
  const std::string& name = slot.name;
  SlotWords words = {.slot = &slot, .rest = TensorInfo(ImpliedType(slot, dtype), {})};
  words.given = {reader.Has(name + "_dtype"), reader.Has(name + "_scale"),
                 reader.Has(name + "_zero_point")};
  TensorInfo& rest = words.rest;
  reader.Read(name, ParseDims, words.shape);
  reader.Read(name + "_dtype", ParseDataType, rest.dtype);
  reader.Read(name + "_strides", ParseIntegers, words.strides);
  reader.Integer(name + "_offset", rest.offset);
  reader.Enum(name + "_storage", rest.storage, {"buffer", "image2d", "image1d", "image2d_buffer"});
  reader.Flag(name + "_constant", rest.constant);
  reader.Read(name + "_alignment", ParseInt32, rest.base_alignment);
  reader.Read(name + "_scale", ParseList<float, ParseFloat>, rest.quantization.scales);
  reader.Read(name + "_zero_point", ParseInt32, rest.quantization.zero_point);
  words.mentioned = reader.unread() < unread;
  return words;
}

absl::StatusOr<Problem> MakeProblem(Operator op, std::vector<SlotWords> slots) {
  TensorInfos tensors;
  for (const SlotWords& words : slots) {
    const std::string& name = words.slot->name;
    if (words.slot->role == Slot::Role::kOutput) continue;
    if (words.shape) {
      tensors[name] = words.WithShape({});
    } else if (words.mentioned) {
      return InvalidArgument(op.name(), ": ", name, " has properties but no shape; add ", name,
                             "=SHAPE");
    }
  }
  for (SlotWords& words : slots) {
    if (words.slot->role != Slot::Role::kOutput) continue;
    words.rest = WithInferredScale(op, tensors, *words.slot, words.rest, words.given);
    TensorInfo& output = tensors[words.slot->name];
    output.dtype = words.rest.dtype;
    output.quantization = words.rest.quantization;
  }
  TESSERA_ASSIGN_OR_RETURN(const TensorInfos outputs, InferOutputs(op, tensors));
  for (const SlotWords& words : slots) {
    const auto output = outputs.find(words.slot->name);
    if (output != outputs.end()) {
      tensors[output->first] = words.WithShape(output->second.shape);
    } else if (words.slot->role == Slot::Role::kOutput && !words.mentioned) {
      tensors.erase(words.slot->name);
    }
  }
  return Problem::Create(std::move(op), std::move(tensors));
}

absl::StatusOr<Operator> FindOperator(absl::string_view name, std::span<const Operator> operators) {
  std::vector<std::string> names;
  for (const Operator& op : operators) {
    if (op.name() == name) return op;
    names.push_back(op.name());
  }
  return UnknownName("operator", name, names);
}

std::string FormatFloats(const std::vector<float>& values) {
  return absl::StrJoin(values, ",",
                       [](std::string* text, float value) { *text += FormatFloat(value); });
}

// Spells each attribute that it visits.
class Printer : public AttributeVisitor {
 public:
  explicit Printer(bool shorten_lists) : shorten_lists_(shorten_lists) {}

  std::vector<FormattedAttribute> Finish() && { return std::move(attributes_); }

  void Flag(absl::string_view key, bool& value) override { Add(key, value ? 1 : 0); }
  void Integer(absl::string_view key, int64_t& value) override { Add(key, value); }
  void Real(absl::string_view key, float& value) override { Add(key, FormatFloat(value)); }
  void Optional(absl::string_view key, OptionalReal& value) override {
    Add(key, value.given() ? FormatFloat(value) : "");
  }
  void Optional(absl::string_view key, std::optional<double>& value) override {
    Add(key, value ? FormatDouble(*value) : "");
  }

  void Number(absl::string_view key, double& value) override { Add(key, FormatDouble(value)); }
  void List(absl::string_view key, Dims& values) override { Add(key, absl::StrJoin(values, ",")); }
  void Reals(absl::string_view key, std::vector<float>& values) override {
    Add(key, FormatFloats(values));
  }

  void Integers(absl::string_view key, int64_t* values, int count) override {
    const bool shorten = shorten_lists_ && std::count(values, values + count, values[0]) == count;
    Add(key, absl::StrJoin(values, values + (shorten ? 1 : count), ","));
  }

  void Choice(absl::string_view key, int& index, const std::vector<std::string>& names) override {
    attributes_.push_back({std::string(key), names[index], names});
  }

  void Word(absl::string_view key, std::string& value) override { Add(key, value); }

 private:
  void Add(absl::string_view key, const absl::AlphaNum& value) {
    attributes_.push_back({std::string(key), absl::StrCat(value)});
  }

  bool shorten_lists_;
  std::vector<FormattedAttribute> attributes_;
};

std::vector<std::string> AttributeWords(const Operator& op) {
  std::vector<std::string> words;
  for (const FormattedAttribute& attribute : FormatAttributes(op, /*shorten_lists=*/true))
    words.push_back(absl::StrCat(attribute.key, "=", attribute.value));
  return words;
}

std::vector<std::string> PropertyWords(const std::string& name, const TensorInfo& info) {
  return {absl::StrCat(name, "_dtype=", NameOf(info.dtype)),
          absl::StrCat(name, "_strides=", absl::StrJoin(info.strides, ",")),
          absl::StrCat(name, "_offset=", info.offset),
          absl::StrCat(name, "_storage=", NameOf(info.storage)),
          absl::StrCat(name, "_constant=", info.constant ? 1 : 0),
          absl::StrCat(name, "_alignment=", info.base_alignment),
          absl::StrCat(name, "_scale=", FormatFloats(info.quantization.scales)),
          absl::StrCat(name, "_zero_point=", info.quantization.zero_point)};
}

void AppendChanged(const std::vector<std::string>& words, const std::vector<std::string>& defaults,
                   std::string& line) {
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] != defaults[i]) absl::StrAppend(&line, " ", words[i]);
  }
}

// Whether a line must spell out an output's scale, even a scale of 1, because the parser would
// otherwise infer a different one.
bool NeedsScale(const Problem& problem, const Slot& slot, DataType implied) {
  const TensorInfo& info = problem.tensor(slot.name);
  const Given given = {info.dtype != implied, info.quantization.scales != Quantization().scales,
                       info.quantization.zero_point != 0};
  return slot.role == Slot::Role::kOutput &&
         WithInferredScale(problem.op(), problem.tensors(), slot, info, given) != info;
}

// What a line says, before the operator's rules have judged it.
struct LineWords {
  Operator op;
  std::vector<SlotWords> slots;
  std::optional<Variant> variant;
};

absl::StatusOr<LineWords> ReadLine(absl::string_view line, std::span<const Operator> operators) {
  if (line.size() > kMaxCaseLineBytes) {
    return InvalidArgument("the case line has ", line.size(), " bytes; the limit is ",
                           kMaxCaseLineBytes);
  }
  const std::vector<absl::string_view> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
  if (words.empty()) {
    return InvalidArgument("the case line is empty; it must start with an operator's name");
  }
  TESSERA_ASSIGN_OR_RETURN(Operator op, FindOperator(words[0], operators));
  Reader reader;
  for (const absl::string_view word : std::span(words).subspan(1)) reader.Add(word);

  DataType dtype = op.signature().dtypes.front();
  reader.Read("dtype", ParseDataType, dtype);
  op.Visit(reader);
  std::vector<SlotWords> slots;
  for (const Slot& slot : op.signature().slots) slots.push_back(ReadSlot(reader, slot, dtype));
  std::optional<Variant> variant;
  reader.Read("variant", ParseVariant, variant);
  TESSERA_RETURN_IF_ERROR(WithContext(op.name(), reader.Finish()));
  return LineWords{std::move(op), std::move(slots), std::move(variant)};
}

}  // namespace

absl::StatusOr<Case> ParseCase(absl::string_view line, std::span<const Operator> operators) {
  TESSERA_ASSIGN_OR_RETURN(LineWords words, ReadLine(line, operators));
  TESSERA_ASSIGN_OR_RETURN(Problem problem,
                           MakeProblem(std::move(words.op), std::move(words.slots)));
  return Case{std::move(problem), std::move(words.variant)};
}

absl::StatusOr<Operator> ParseAttributes(absl::string_view line,
                                         std::span<const Operator> operators) {
  TESSERA_ASSIGN_OR_RETURN(LineWords words, ReadLine(line, operators));
  return std::move(words.op);
}

std::string FormatProblem(const Problem& problem) {
  const Operator& op = problem.op();
  const DataType dtype = problem.tensor(LeadingSlot(op.signature()).name).dtype;
  std::string line = absl::StrCat(op.name(), " dtype=", NameOf(dtype));
  std::string properties;
  for (const Slot& slot : op.signature().slots) {
    const TensorInfo* info = problem.Find(slot.name);
    if (info == nullptr) continue;
    if (slot.role != Slot::Role::kOutput) {
      absl::StrAppend(&line, " ", slot.name, "=", FormatDims(info->shape));
    }
    TensorInfo plain(ImpliedType(slot, dtype), info->shape);
    if (NeedsScale(problem, slot, plain.dtype)) plain.quantization.scales.clear();
    AppendChanged(PropertyWords(slot.name, *info), PropertyWords(slot.name, plain), properties);
  }
  AppendChanged(AttributeWords(op), AttributeWords(op.WithDefaultAttributes()), line);
  return line + properties;
}

std::string FormatCase(const Case& c) {
  const std::string line = FormatProblem(c.problem);
  return c.variant ? absl::StrCat(line, " variant=", FormatVariant(*c.variant)) : line;
}

std::vector<FormattedAttribute> FormatAttributes(Operator op, bool shorten_lists) {
  Printer printer(shorten_lists);
  op.Visit(printer);
  return std::move(printer).Finish();
}

}  // namespace tessera
