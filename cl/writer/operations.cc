#include "cl/writer/operations.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "cl/writer/ir.h"

namespace tessera::writer {
namespace {

using absl::StrCat;
using ir::Expr;
using Kind = Expr::Kind;
using Operands = absl::InlinedVector<Tile, 3>;

struct Domain {
  absl::string_view name;
  bool (*contains)(DataType);
};

constexpr Domain kNumbers{"numbers", [](DataType type) { return type != DataType::kBool; }};
constexpr Domain kFloats{"floats", IsFloat};
constexpr Domain kIntegers{"integers", IsInteger};
constexpr Domain kBools{"bools", [](DataType type) { return type == DataType::kBool; }};
constexpr Domain kAnyType{"anything", [](DataType) { return true; }};

// Gives literals the type of the other operands. Returns an error tile if the types do not agree.
std::optional<Tile> Unify(absl::string_view name, Domain domain, Operands& operands) {
  const auto claim = [](const Tile& tile) {
    if (!tile.literal()) return 3;
    return IsFloat(tile.dtype()) ? 2 : static_cast<int>(tile.dtype() == DataType::kS64);
  };
  const DataType type = std::ranges::max_element(operands, {}, claim)->dtype();
  for (const Tile& operand : operands) {
    if (!operand.ok()) return operand;
  }
  for (Tile& operand : operands) {
    if (operand.dtype() != type) operand = operand.Expect(type);
    if (!operand.ok()) return Tile::Error(StrCat(name, ": ", operand.error()));
  }
  if (domain.contains(type)) return std::nullopt;
  return Tile::Error(StrCat(name, " takes ", domain.name, ", not ", NameOf(type)));
}

// Applies `node` to each stretch of elements that every operand can give as one vector.
Tile Map(const Expr& node, Operands operands) {
  int rows = 1;
  int columns = 1;
  for (const Tile& operand : operands) {
    if (!operand.ok()) return operand;
    rows = std::max(rows, operand.rows());
    columns = std::max(columns, operand.columns());
  }
  for (Tile& operand : operands) {
    if (operand.rows() == rows && operand.columns() == columns) continue;
    operand = operand.BroadcastTo(rows, columns);
    if (!operand.ok()) return Tile::Error(StrCat(node.name, ": ", operand.error()));
  }
  std::vector<ir::ExprPtr> pieces;
  for (int row = 0; row < rows; ++row) {
    for (int column = 0, width = 0; column < columns; column += width) {
      width = columns;
      for (const Tile& operand : operands) width = std::min(width, operand.RunLength(row, column));
      width = ir::LegalWidth(width);
      Expr piece = node;
      piece.type.width = width;
      piece.operands.reserve(operands.size());
      for (const Tile& operand : operands) {
        piece.operands.push_back(operand.Vector(row, column, width));
      }
      if (rows == 1 && width == columns) return Tile::Of(ir::Make(std::move(piece)));
      pieces.push_back(ir::Make(std::move(piece)));
    }
  }
  return Tile::Of(rows, columns, std::move(pieces));
}

Tile Apply(Kind kind, const std::string& name, Domain domain, Operands operands) {
  if (auto error = Unify(name, domain, operands)) return *error;
  const DataType type = operands[0].dtype();
  return Map({.kind = kind, .type = {type}, .name = name}, std::move(operands));
}

// Only for small operands that are not negative, where C++ and every OpenCL type agree.
std::optional<int64_t> Evaluate(absl::string_view op, int64_t a, int64_t b) {
  if (a < 0 || b < 0 || a > INT32_MAX || b > INT32_MAX) return std::nullopt;
  if (op == "+") return a + b;
  if (op == "-") return a - b;
  if (op == "*") return a * b;
  if (op == "/" && b != 0) return a / b;
  if (op == "%" && b != 0) return a % b;
  return std::nullopt;
}

std::optional<Tile> Fold(absl::string_view op, const Tile& a, const Tile& b) {
  const std::optional<int64_t> left = a.AsInteger();
  const std::optional<int64_t> right = b.AsInteger();
  if (left && right) {
    if (const std::optional<int64_t> value = Evaluate(op, *left, *right)) {
      if (Tile folded = Tile::Integer(a.dtype(), *value); folded.ok()) return folded;
    }
  }
  if (right == 0 && (op == "+" || op == "-" || op == "^" || op == "||")) return a;
  if (left == 0 && (op == "+" || op == "^" || op == "||")) return b;
  if (right == 1 && (op == "*" || op == "/" || op == "&&")) return a;
  if (left == 1 && (op == "*" || op == "&&")) return b;
  if ((op == "*" && (left == 0 || right == 0)) || (op == "%" && right == 1)) {
    return Tile::Constant(a.dtype(), 0, std::max(a.rows(), b.rows()),
                          std::max(a.columns(), b.columns()));
  }
  return std::nullopt;
}

Tile Binary(absl::string_view op, Domain domain, const Tile& a, const Tile& b) {
  // Most address arithmetic folds, so that is tried before any operand is copied.
  const bool agree = a.ok() && b.ok() && a.dtype() == b.dtype() && domain.contains(a.dtype());
  if (!agree) {
    Operands operands = {a, b};
    if (auto error = Unify(op, domain, operands)) return *error;
    return Binary(op, domain, operands[0], operands[1]);
  }
  if (auto folded = Fold(op, a, b)) return *std::move(folded);
  return Map({.kind = Kind::kBinary, .type = {a.dtype()}, .name = std::string(op)}, {a, b});
}

Tile Compare(absl::string_view op, const Tile& a, const Tile& b) {
  Operands operands = {a, b};
  if (auto error = Unify(op, kNumbers, operands)) return *error;
  return Map({.kind = Kind::kBinary, .type = {DataType::kBool}, .name = std::string(op)},
             std::move(operands));
}

Tile FloatFunction(const std::string& name, const Tile& a) {
  return Apply(Kind::kCall, name, kFloats, {a});
}

// An element at a time: in a vector, pocl 3.1 gets small angles wrong beside a very large one.
Tile Trigonometric(const std::string& name, const Tile& a) {
  if (!a.ok()) return a;
  std::vector<ir::ExprPtr> pieces;
  for (int i = 0; i < a.rows() * a.columns(); ++i) {
    Tile element = FloatFunction(name, a.At(i / a.columns(), i % a.columns()));
    if (!element.ok()) return element;
    pieces.push_back(element.expr());
  }
  return Tile::Of(a.rows(), a.columns(), std::move(pieces));
}

// OpenCL C puts an "f" before the names of the float forms.
Tile NumberFunction(const std::string& name, Operands operands) {
  if (auto error = Unify(name, kNumbers, operands)) return *error;
  const bool is_float = IsFloat(operands[0].dtype());
  return Apply(Kind::kCall, is_float ? "f" + name : name, kNumbers, std::move(operands));
}

}  // namespace

Tile operator-(const Tile& a) { return Apply(Kind::kUnary, "-", kNumbers, {a}); }
Tile operator~(const Tile& a) { return Apply(Kind::kUnary, "~", kIntegers, {a}); }
Tile operator!(const Tile& a) { return Apply(Kind::kUnary, "!", kBools, {a}); }

Tile operator+(const Tile& a, const Tile& b) { return Binary("+", kNumbers, a, b); }
Tile operator-(const Tile& a, const Tile& b) { return Binary("-", kNumbers, a, b); }
Tile operator*(const Tile& a, const Tile& b) { return Binary("*", kNumbers, a, b); }
Tile operator/(const Tile& a, const Tile& b) { return Binary("/", kNumbers, a, b); }
Tile operator%(const Tile& a, const Tile& b) { return Binary("%", kIntegers, a, b); }
Tile operator&(const Tile& a, const Tile& b) { return Binary("&", kIntegers, a, b); }
Tile operator|(const Tile& a, const Tile& b) { return Binary("|", kIntegers, a, b); }
Tile operator^(const Tile& a, const Tile& b) { return Binary("^", kIntegers, a, b); }
Tile operator<<(const Tile& a, const Tile& b) { return Binary("<<", kIntegers, a, b); }
Tile operator>>(const Tile& a, const Tile& b) { return Binary(">>", kIntegers, a, b); }

Tile operator<(const Tile& a, const Tile& b) { return Compare("<", a, b); }
Tile operator<=(const Tile& a, const Tile& b) { return Compare("<=", a, b); }
Tile operator>(const Tile& a, const Tile& b) { return Compare(">", a, b); }
Tile operator>=(const Tile& a, const Tile& b) { return Compare(">=", a, b); }
Tile operator==(const Tile& a, const Tile& b) { return Compare("==", a, b); }
Tile operator!=(const Tile& a, const Tile& b) { return Compare("!=", a, b); }
Tile operator&&(const Tile& a, const Tile& b) { return Binary("&&", kBools, a, b); }
Tile operator||(const Tile& a, const Tile& b) { return Binary("||", kBools, a, b); }

Tile Min(const Tile& a, const Tile& b) { return NumberFunction("min", {a, b}); }
Tile Max(const Tile& a, const Tile& b) { return NumberFunction("max", {a, b}); }
Tile Clamp(const Tile& a, const Tile& low, const Tile& high) { return Min(Max(a, low), high); }

// The integer abs of OpenCL C changes the type to unsigned.
Tile Abs(const Tile& a) {
  return IsFloat(a.dtype()) ? FloatFunction("fabs", a) : Select(a < 0, -a, a);
}
Tile Exp(const Tile& a) { return FloatFunction("exp", a); }
Tile Exp2(const Tile& a) { return FloatFunction("exp2", a); }
Tile Log(const Tile& a) { return FloatFunction("log", a); }
Tile Sqrt(const Tile& a) { return FloatFunction("sqrt", a); }
Tile Rsqrt(const Tile& a) { return FloatFunction("rsqrt", a); }
Tile Sin(const Tile& a) { return Trigonometric("sin", a); }
Tile Cos(const Tile& a) { return Trigonometric("cos", a); }
Tile Tan(const Tile& a) { return Trigonometric("tan", a); }
Tile Asin(const Tile& a) { return FloatFunction("asin", a); }
Tile Acos(const Tile& a) { return FloatFunction("acos", a); }
Tile Atan(const Tile& a) { return FloatFunction("atan", a); }
Tile Sinh(const Tile& a) { return FloatFunction("sinh", a); }
Tile Cosh(const Tile& a) { return FloatFunction("cosh", a); }
Tile Asinh(const Tile& a) { return FloatFunction("asinh", a); }
Tile Acosh(const Tile& a) { return FloatFunction("acosh", a); }
Tile Atanh(const Tile& a) { return FloatFunction("atanh", a); }
Tile Expm1(const Tile& a) { return FloatFunction("expm1", a); }
Tile Log1p(const Tile& a) { return FloatFunction("log1p", a); }
Tile Tanh(const Tile& a) { return FloatFunction("tanh", a); }
Tile Erf(const Tile& a) { return FloatFunction("erf", a); }
Tile Floor(const Tile& a) { return FloatFunction("floor", a); }
Tile Ceil(const Tile& a) { return FloatFunction("ceil", a); }
Tile Truncate(const Tile& a) { return FloatFunction("trunc", a); }
Tile RoundToEven(const Tile& a) { return FloatFunction("rint", a); }
Tile Pow(const Tile& a, const Tile& b) { return Apply(Kind::kCall, "pow", kFloats, {a, b}); }
Tile Fmod(const Tile& a, const Tile& b) { return Apply(Kind::kCall, "fmod", kFloats, {a, b}); }
Tile IsNan(const Tile& a) { return Compare("!=", a, a); }

Tile MultiplyHigh(const Tile& a, const Tile& b) {
  return Apply(Kind::kCall, "mul_hi", kIntegers, {a, b});
}

Tile MultiplyAdd(const Tile& a, const Tile& b, const Tile& c) {
  Operands operands = {a, b, c};
  if (auto error = Unify("MultiplyAdd", kNumbers, operands)) return *error;
  if (!IsFloat(operands[0].dtype())) return operands[2] + operands[0] * operands[1];
  return Apply(Kind::kCall, "fma", kFloats, std::move(operands));
}

Tile Select(const Tile& condition, const Tile& if_true, const Tile& if_false) {
  Operands values = {if_true, if_false};
  if (auto error = Unify("Select", kAnyType, values)) return *error;
  return Map({.kind = Kind::kSelect, .type = {values[0].dtype()}, .name = "Select"},
             {condition.Expect(DataType::kBool), values[0], values[1]});
}

Tile Cast(const Tile& a, DataType type) {
  if (!a.ok() || a.dtype() == type) return a.Slice(0, 0, a.rows(), a.columns());
  if (type == DataType::kBool) return a != 0;
  if (a.dtype() == DataType::kBool) return Select(a, Tile::Integer(type, 1), 0);
  if (const std::optional<int64_t> value = a.AsInteger()) {
    if (Tile folded = Tile::Integer(type, *value); folded.ok()) return folded;
  }
  return Map({.kind = Kind::kCast, .type = {type}}, {a});
}

Tile SaturateCast(const Tile& a, DataType type) {
  if (!a.ok() || a.dtype() == type) return a;
  if (!IsInteger(type) || a.dtype() == DataType::kBool) {
    return Tile::Error(StrCat("cannot saturate ", a.Describe(), " to ", NameOf(type)));
  }
  return Map(
      {.kind = Kind::kCast, .type = {type}, .name = IsFloat(a.dtype()) ? "_sat_rte" : "_sat"}, {a});
}

Tile Reinterpret(const Tile& a, DataType type) {
  if (!a.ok() || a.dtype() == type) return a;
  const int from = SizeOf(a.dtype());
  const int to = SizeOf(type);
  if (a.dtype() == DataType::kBool || type == DataType::kBool || a.columns() * from % to != 0) {
    return Tile::Error(StrCat("cannot reinterpret ", a.Describe(), " as ", NameOf(type)));
  }
  if (from == to) return Map({.kind = Kind::kReinterpret, .type = {type}}, {a});
  const int unit = std::max(from, to);
  std::vector<Tile> rows;
  for (int row = 0; row < a.rows(); ++row) {
    std::vector<Tile> pieces;
    for (int column = 0; column < a.columns(); column += unit / from) {
      pieces.push_back(Tile::Of(ir::Make({.kind = Kind::kReinterpret,
                                          .type = {type, unit / to},
                                          .operands = {a.Vector(row, column, unit / from)}})));
    }
    rows.push_back(Tile::JoinColumns(pieces));
  }
  return Tile::JoinRows(rows);
}

void AccumulateProduct(const Tile& sum, const Tile& a, const Tile& b) {
  if (!a.ok() || !b.ok()) return sum.Assign(a.ok() ? b : a);
  if (a.columns() != b.rows() || a.rows() != sum.rows() || b.columns() != sum.columns()) {
    return sum.Assign(Tile::Error(
        StrCat("the product of ", a.Describe(), " and ", b.Describe(), " does not fit")));
  }
  for (int k = 0; k < a.columns(); ++k) sum.Assign(MultiplyAdd(a.Column(k), b.Row(k), sum));
}

Tile RowSums(const Tile& a) {
  if (!a.ok() || a.columns() == 1) return a;
  const int half = a.columns() / 2;
  return RowSums(a.Columns(0, half)) + RowSums(a.Columns(half, a.columns() - half));
}

}  // namespace tessera::writer
