#include "cl/writer/tile.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cl/writer/builder.h"
#include "cl/writer/ir.h"

namespace tessera::writer {
namespace {

using absl::StrCat;
using ir::Expr;
using ir::ExprPtr;

bool Fits(DataType type, int64_t value) {
  if (type == DataType::kBool) return value == 0 || value == 1;
  if (SizeOf(type) == 8) return IsSigned(type) || value >= 0;
  return value >= MinOf(type) && value <= MaxOf(type);
}

bool IsConstant(const Tile::Lane& lane) { return lane.expr->kind == Expr::Kind::kConstant; }

bool SameValue(const Tile::Lane& a, const Tile::Lane& b) {
  return a.expr == b.expr && a.index == b.index;
}

ExprPtr LanesOf(const ExprPtr& expr, int first, int width) {
  if (width == expr->type.width) return expr;
  return ir::Make({.kind = Expr::Kind::kLanes,
                   .type = {expr->type.element, width},
                   .operands = {expr},
                   .integer = first});
}

bool Reads(const Expr& expr, const std::set<const Expr*>& variables) {
  return variables.contains(&expr) ||
         std::ranges::any_of(expr.operands, [&](const ExprPtr& e) { return Reads(*e, variables); });
}

// Assignments that are meant to happen at once go through copies if one reads an earlier's target.
void AssignAtOnce(ir::Builder& builder, std::vector<ir::Statement> assignments) {
  std::set<const Expr*> written;
  for (ir::Statement& assignment : assignments) {
    ExprPtr& value = assignment.values[0];
    if (Reads(*value, written)) {
      const ExprPtr copy = builder.NewVariable("next", value->type, false);
      builder.Add({.kind = ir::Statement::Kind::kDeclare, .targets = {copy}, .values = {value}});
      value = copy;
    }
    const Expr& target = *assignment.targets[0];
    written.insert(target.kind == Expr::Kind::kLanes ? target.operands[0].get() : &target);
  }
  for (ir::Statement& assignment : assignments) builder.Add(std::move(assignment));
}

ir::Builder* OwnerOf(const Expr& expr) {
  ir::Builder* owner = expr.owner;
  for (size_t i = 0; owner == nullptr && i < expr.operands.size(); ++i) {
    owner = OwnerOf(*expr.operands[i]);
  }
  return owner;
}

}  // namespace

Tile::Tile(double value) : Tile(Constant(DataType::kF32, value)) { literal_ = true; }

Tile Tile::IntegerLiteral(int64_t value, bool is_bool) {
  if (is_bool) return Integer(DataType::kBool, value);
  Tile tile = Integer(Fits(DataType::kS32, value) ? DataType::kS32 : DataType::kS64, value);
  tile.literal_ = true;
  return tile;
}

Tile Tile::Integer(DataType type, int64_t value) {
  if (IsFloat(type)) return Of(ir::Make({.type = {type}, .real = static_cast<double>(value)}));
  if (!Fits(type, value)) return Error(StrCat(value, " does not fit ", NameOf(type)));
  return Of(ir::Make({.type = {type}, .integer = value}));
}

Tile Tile::Constant(DataType type, double value, int rows, int columns) {
  if (IsFloat(type))
    return Of(ir::Make({.type = {type}, .real = value})).BroadcastTo(rows, columns);
  if (value != std::trunc(value) || std::abs(value) >= 0x1p63) {
    return Error(StrCat(value, " does not fit ", NameOf(type)));
  }
  return Integer(type, static_cast<int64_t>(value)).BroadcastTo(rows, columns);
}

Tile Tile::Constant(DataType type, const std::vector<std::vector<double>>& rows) {
  std::vector<Tile> joined;
  for (const std::vector<double>& row : rows) {
    std::vector<Tile> values;
    values.reserve(row.size());
    for (const double value : row) values.push_back(Constant(type, value));
    joined.push_back(JoinColumns(values));
  }
  return JoinRows(joined);
}

Tile Tile::Error(std::string message) {
  Tile tile;
  tile.error_ = std::move(message);
  return tile;
}

ir::Builder* Tile::Owner() const {
  for (const Lane& lane : lanes_) {
    if (ir::Builder* owner = OwnerOf(*lane.expr)) return owner;
  }
  return error_owner_;
}

Tile Tile::BadView(std::string message) const {
  Tile tile = Error(std::move(message));
  tile.error_owner_ = Owner();
  return tile;
}

Tile Tile::Of(const ExprPtr& expr) {
  std::vector<Lane> lanes(expr->type.width);
  for (int i = 0; i < expr->type.width; ++i) lanes[i] = {expr, i};
  return Of(expr->type.element, 1, expr->type.width, std::move(lanes));
}

Tile Tile::Of(DataType type, int rows, int columns, std::vector<Lane> lanes) {
  Tile tile = Error("");
  tile.dtype_ = type;
  tile.rows_ = rows;
  tile.columns_ = columns;
  tile.lanes_ = std::move(lanes);
  return tile;
}

std::string Tile::Describe() const { return StrCat(NameOf(dtype_), " ", rows_, "x", columns_); }

std::optional<int64_t> Tile::AsInteger() const {
  if (!scalar() || IsFloat(dtype_) || !IsConstant(lanes_[0])) return std::nullopt;
  return lanes_[0].expr->integer;
}

Tile Tile::Expect(DataType type) const {
  if (!ok() || dtype_ == type) return *this;
  if (literal_ && IsFloat(type) && IsFloat(dtype_)) return Constant(type, lanes_[0].expr->real);
  if (literal_ && IsInteger(dtype_) && type != DataType::kBool) {
    return Integer(type, lanes_[0].expr->integer);
  }
  return Error(StrCat("expected ", NameOf(type), " but got ", Describe(), "; add a Cast"));
}

Tile Tile::Slice(int row, int column, int rows, int columns) const {
  if (!ok()) return *this;
  if (row < 0 || column < 0 || rows < 1 || columns < 1 || row + rows > rows_ ||
      column + columns > columns_) {
    return BadView(
        StrCat("a ", rows, "x", columns, " view at ", row, ",", column, " leaves ", Describe()));
  }
  std::vector<Lane> lanes;
  for (int r = row; r < row + rows; ++r) {
    for (int c = column; c < column + columns; ++c) lanes.push_back(lane(r, c));
  }
  return Of(dtype_, rows, columns, std::move(lanes));
}

Tile Tile::Transposed() const {
  if (!ok()) return *this;
  std::vector<Lane> lanes;
  for (int c = 0; c < columns_; ++c) {
    for (int r = 0; r < rows_; ++r) lanes.push_back(lane(r, c));
  }
  return Of(dtype_, columns_, rows_, std::move(lanes));
}

Tile Tile::BroadcastTo(int rows, int columns) const {
  if (!ok() || (rows == rows_ && columns == columns_)) return *this;
  if (rows < 1 || columns < 1 || (rows_ != rows && rows_ != 1) ||
      (columns_ != columns && columns_ != 1)) {
    return BadView(StrCat(Describe(), " does not broadcast to ", rows, "x", columns));
  }
  std::vector<Lane> lanes;
  for (int r = 0; r < rows; ++r) {
    for (int c = 0; c < columns; ++c) lanes.push_back(lane(r % rows_, c % columns_));
  }
  return Of(dtype_, rows, columns, std::move(lanes));
}

Tile Tile::JoinRows(const std::vector<Tile>& tiles) {
  if (tiles.empty()) return Error("there are no tiles to join");
  const Tile& first = tiles.front();
  std::vector<Lane> lanes;
  int rows = 0;
  for (const Tile& tile : tiles) {
    if (!tile.ok()) return tile;
    if (tile.dtype_ != first.dtype_ || tile.columns_ != first.columns_) {
      return first.BadView(StrCat("cannot join ", first.Describe(), " and ", tile.Describe()));
    }
    lanes.insert(lanes.end(), tile.lanes_.begin(), tile.lanes_.end());
    rows += tile.rows_;
  }
  return Of(first.dtype_, rows, first.columns_, std::move(lanes));
}

Tile Tile::JoinColumns(const std::vector<Tile>& tiles) {
  std::vector<Tile> transposed;
  transposed.reserve(tiles.size());
  for (const Tile& tile : tiles) transposed.push_back(tile.Transposed());
  return JoinRows(transposed).Transposed();
}

int Tile::RunLength(int row, int column) const {
  const Lane& first = lane(row, column);
  int ascending = 1;
  int repeated = 1;
  for (int i = 1; column + i < columns_; ++i) {
    const Lane& next = lane(row, column + i);
    if (ascending == i && next.expr == first.expr && next.index == first.index + i) ++ascending;
    if (repeated == i && (SameValue(first, next) || (IsConstant(first) && IsConstant(next)))) {
      ++repeated;
    }
    if (std::max(ascending, repeated) <= i) break;
  }
  return std::max(ascending, repeated);
}

ExprPtr Tile::Vector(int row, int column, int width) const {
  const Lane& first = lane(row, column);
  bool ascending = true;
  bool repeated = true;
  for (int i = 1; i < width; ++i) {
    const Lane& next = lane(row, column + i);
    ascending = ascending && next.expr == first.expr && next.index == first.index + i;
    repeated = repeated && SameValue(first, next);
  }
  if (ascending) return LanesOf(first.expr, first.index, width);
  Expr compose{.kind = Expr::Kind::kCompose, .type = {dtype_, width}};
  for (int i = 0; i < (repeated ? 1 : width); ++i) {
    compose.operands.push_back(Vector(row, column + i, 1));
  }
  return ir::Make(std::move(compose));
}

void Tile::Assign(const Tile& value) const {
  ir::Builder* builder = Owner();
  if (builder == nullptr) builder = value.Owner();
  if (builder == nullptr) return ir::Builder::FailStrayAssignment();
  if (!ok()) return builder->Fail(error_);
  const Tile source = value.Expect(dtype_).BroadcastTo(rows_, columns_);
  if (!source.ok()) return builder->Fail(StrCat("assignment to ", Describe(), ": ", source.error_));

  std::vector<ir::Statement> assignments;
  for (int row = 0; row < rows_; ++row) {
    for (int column = 0, width = 0; column < columns_; column += width) {
      width = ir::LegalWidth(RunLength(row, column));
      const ExprPtr target = Vector(row, column, width);
      if (!lane(row, column).expr->assignable || target->kind == Expr::Kind::kCompose) {
        return builder->Fail("only a Var, or a view of one, can be assigned to");
      }
      assignments.push_back({.kind = ir::Statement::Kind::kAssign,
                             .targets = {target},
                             .values = {source.Vector(row, column, width)}});
    }
  }
  AssignAtOnce(*builder, std::move(assignments));
}

}  // namespace tessera::writer
