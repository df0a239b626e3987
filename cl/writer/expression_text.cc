#include "cl/writer/expression_text.h"

#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace tessera::ir {
namespace {

using absl::StrCat;
using Kind = Expr::Kind;

// C's precedences, tightest first. Bitwise and logical operators always parenthesise operands of
// another kind, which reads better and keeps drivers from warning.
enum Precedence { kPostfix, kPrefix, kProduct, kSum, kComparison, kBitwise, kLogical, kAny };

struct Text {
  std::string text;
  Precedence precedence = kPostfix;
};

Text Spell(const Expr& expr);

std::string Within(const Expr& expr, int loosest) {
  const Text spelled = Spell(expr);
  return spelled.precedence <= loosest ? spelled.text : StrCat("(", spelled.text, ")");
}

std::string Arguments(const Expr& expr) {
  return absl::StrJoin(expr.operands, ", ", [](std::string* out, const ExprPtr& operand) {
    out->append(ExpressionText(*operand));
  });
}

std::string WidthText(int width) { return width == 1 ? "" : StrCat(width); }

DataType SignedOfSize(int bytes) {
  if (bytes == 8) return DataType::kS64;
  if (bytes == 4) return DataType::kS32;
  return bytes == 2 ? DataType::kS16 : DataType::kS8;
}

// C computes scalars narrower than int in int.
Text Narrowed(Type type, Text value) {
  if (type.width > 1 || !IsInteger(type.element) || SizeOf(type.element) >= 4) return value;
  return {StrCat("(", TypeText(type), ")(", value.text, ")"), kPrefix};
}

std::string FloatText(double exact) {
  const auto value = static_cast<float>(exact);
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value < 0 ? "-INFINITY" : "INFINITY";
  const std::string digits = absl::StrFormat("%.9g", value);
  return StrCat(digits, digits.find_first_of(".e") == std::string::npos ? ".0f" : "f");
}

Text SpellConstant(const Expr& expr) {
  const int64_t value = expr.integer;
  switch (expr.type.element) {
    case DataType::kBool:
      return {value != 0 ? "true" : "false"};
    case DataType::kF32:
      return {FloatText(expr.real), kPrefix};
    case DataType::kF16:
      return {StrCat("(half)", FloatText(expr.real)), kPrefix};
    case DataType::kS32:
      if (value == std::numeric_limits<int32_t>::min()) return {"INT_MIN"};
      return {StrCat(value), kPrefix};
    case DataType::kU32:
      return {StrCat(value, "u")};
    case DataType::kS64:
      if (value == std::numeric_limits<int64_t>::min()) return {"LONG_MIN"};
      return {StrCat(value, "L"), kPrefix};
    case DataType::kU64:
      return {StrCat(static_cast<uint64_t>(value), "UL")};
    default:
      return {StrCat("(", TypeText(expr.type), ")", value), kPrefix};
  }
}

Precedence PrecedenceOf(const std::string& op) {
  if (op == "*" || op == "/" || op == "%") return kProduct;
  if (op == "+" || op == "-") return kSum;
  if (op == "&&" || op == "||") return kLogical;
  if (op == "&" || op == "|" || op == "^" || op == "<<" || op == ">>") return kBitwise;
  return kComparison;
}

// The one operation on narrow scalars whose result in int can overflow.
bool MultipliesU16Scalars(const Expr& expr) {
  return expr.name == "*" && expr.type.element == DataType::kU16 && expr.type.width == 1;
}

Text SpellBinary(const Expr& expr) {
  const Expr& left = *expr.operands[0];
  if (MultipliesU16Scalars(expr)) {
    return Narrowed(expr.type, {StrCat("(uint)", Within(left, kPrefix), " * ",
                                       Within(*expr.operands[1], kPrefix))});
  }
  const Precedence own = PrecedenceOf(expr.name);
  int right_limit = own - 1;
  if (own == kBitwise) right_limit = kPrefix;
  if (own == kLogical) right_limit = kComparison;
  const bool chains = own <= kSum || (own == kLogical && left.name == expr.name);
  Text result{StrCat(Within(left, chains ? own : right_limit), " ", expr.name, " ",
                     Within(*expr.operands[1], right_limit)),
              own};
  // A vector of truth values is an int mask, whatever was compared.
  if (own == kComparison && expr.type.width > 1 && SizeOf(left.type.element) != 4) {
    return {StrCat("convert_", TypeText(expr.type), "(", result.text, ")")};
  }
  return Narrowed(expr.type, std::move(result));
}

Text SpellSelect(const Expr& expr) {
  const Expr& condition = *expr.operands[0];
  const Expr& if_true = *expr.operands[1];
  const Expr& if_false = *expr.operands[2];
  if (expr.type.width == 1) {
    return Narrowed(expr.type, {StrCat(Within(condition, kLogical), " ? ", Within(if_true, kSum),
                                       " : ", Within(if_false, kSum)),
                                kAny});
  }
  std::string mask = ExpressionText(condition);
  const int bytes = expr.type.element == DataType::kBool ? 4 : SizeOf(expr.type.element);
  if (bytes != 4) {
    mask = StrCat("convert_", TypeText({SignedOfSize(bytes), expr.type.width}), "(", mask, ")");
  }
  return {
      StrCat("select(", ExpressionText(if_false), ", ", ExpressionText(if_true), ", ", mask, ")")};
}

Text SpellLanes(const Expr& expr) {
  const std::string lanes =
      StrCat(Within(*expr.operands[0], kPostfix), ".s",
             absl::string_view("0123456789abcdef").substr(expr.integer, expr.type.width));
  return {lanes};
}

// A true scalar is 1, and a true lane is -1.
std::string MaskLaneText(const Expr& truth) { return StrCat(Within(truth, kLogical), " ? -1 : 0"); }

Text SpellCompose(const Expr& expr) {
  if (expr.type.element != DataType::kBool) {
    return {StrCat("(", TypeText(expr.type), ")(", Arguments(expr), ")"), kPrefix};
  }
  const std::string lanes = absl::StrJoin(
      expr.operands, ", ",
      [](std::string* out, const ExprPtr& operand) { out->append(MaskLaneText(*operand)); });
  return {StrCat("(", TypeText(expr.type), ")(", lanes, ")"), kPrefix};
}

bool ConvertsHalf(const Expr& element) {
  return element.memory.element == DataType::kF16 && element.type.element == DataType::kF32;
}

std::string Pointer(const Expr& element) {
  const Expr& index = *element.operands[0];
  if (index.kind == Kind::kConstant && index.integer == 0) return element.memory.name;
  return StrCat(element.memory.name, " + ", Within(index, kProduct));
}

std::string PointerTo(const Expr& element, Type type) {
  if (TypeText(type) == StoredTypeText(element.memory.element)) return Pointer(element);
  return StrCat(element.memory.space == Space::kLocal ? "(__local " : "(__global ", TypeText(type),
                "*)(", Pointer(element), ")");
}

bool IsAddressable(const Expr& element) {
  return !ConvertsHalf(element) &&
         (element.type.width == 1 || (element.aligned && element.type.width != 3));
}

Text SpellElement(const Expr& expr) {
  const std::string width = WidthText(expr.type.width);
  if (ConvertsHalf(expr)) {
    return {StrCat("vload_half", width, "(0, ", PointerTo(expr, {DataType::kF16}), ")")};
  }
  if (!IsAddressable(expr)) {
    return {StrCat("vload", width, "(0, ", PointerTo(expr, {expr.type.element}), ")")};
  }
  if (TypeText(expr.type) == StoredTypeText(expr.memory.element)) {
    return {StrCat(expr.memory.name, "[", ExpressionText(*expr.operands[0]), "]")};
  }
  return {StrCat("*", PointerTo(expr, expr.type)), kPrefix};
}

Text SpellCast(const Expr& expr) {
  if (expr.type.width == 1 && expr.name.empty()) {
    return {StrCat("(", TypeText(expr.type), ")", Within(*expr.operands[0], kPrefix)), kPrefix};
  }
  return {StrCat("convert_", TypeText(expr.type), expr.name, "(", Arguments(expr), ")")};
}

Text Spell(const Expr& expr) {
  switch (expr.kind) {
    case Kind::kConstant:
      return SpellConstant(expr);
    case Kind::kVariable:
      return {expr.name};
    case Kind::kUnary:
      return Narrowed(expr.type, {StrCat(expr.name, Within(*expr.operands[0], kPostfix)), kPrefix});
    case Kind::kBinary:
      return SpellBinary(expr);
    case Kind::kSelect:
      return SpellSelect(expr);
    case Kind::kCall:
      return {StrCat(expr.name, "(", Arguments(expr), ")")};
    case Kind::kCast:
      return SpellCast(expr);
    case Kind::kReinterpret:
      return {StrCat("as_", TypeText(expr.type), "(", Arguments(expr), ")")};
    case Kind::kLanes:
      return SpellLanes(expr);
    case Kind::kCompose:
      return SpellCompose(expr);
    case Kind::kElement:
      return SpellElement(expr);
    case Kind::kAddress:
      return {StrCat("(ulong)(", Pointer(expr), ")"), kPrefix};
  }
  return {};
}

absl::string_view ScalarTypeText(DataType element) {
  switch (element) {
    case DataType::kBool:
      return "bool";
    case DataType::kU8:
      return "uchar";
    case DataType::kS8:
      return "char";
    case DataType::kU16:
    case DataType::kBF16:
      return "ushort";
    case DataType::kS16:
      return "short";
    case DataType::kU32:
      return "uint";
    case DataType::kS32:
      return "int";
    case DataType::kU64:
    case DataType::kF64:  // Kernels only move its bits.
      return "ulong";
    case DataType::kS64:
      return "long";
    case DataType::kF16:
      return "half";
    case DataType::kF32:
      return "float";
  }
  return "";
}

}  // namespace

std::string TypeText(Type type) {
  const bool mask = type.element == DataType::kBool && type.width > 1;
  return StrCat(ScalarTypeText(mask ? DataType::kS32 : type.element), WidthText(type.width));
}

std::string StoredTypeText(DataType element) {
  if (element == DataType::kBool) return TypeText({DataType::kU8});
  return TypeText({element == DataType::kF16 ? DataType::kU16 : element});
}

std::string ExpressionText(const Expr& expr) { return Spell(expr).text; }

std::string AssignmentText(const Expr& target, const Expr& value) {
  if (target.kind == Kind::kElement && !IsAddressable(target)) {
    const std::string width = WidthText(target.type.width);
    const bool half = ConvertsHalf(target);
    return StrCat(half ? StrCat("vstore_half", width, "_rte") : StrCat("vstore", width), "(",
                  ExpressionText(value), ", 0, ",
                  PointerTo(target, {half ? DataType::kF16 : target.type.element}), ")");
  }
  const std::string left = ExpressionText(target);
  if (target.kind == Kind::kLanes && target.type.element == DataType::kBool &&
      target.type.width == 1) {
    return StrCat(left, " = ", MaskLaneText(value));
  }
  if (value.kind == Kind::kBinary && PrecedenceOf(value.name) <= kSum &&
      !MultipliesU16Scalars(value) && ExpressionText(*value.operands[0]) == left) {
    return StrCat(left, " ", value.name, "= ", ExpressionText(*value.operands[1]));
  }
  return StrCat(left, " = ", ExpressionText(value));
}

}  // namespace tessera::ir
