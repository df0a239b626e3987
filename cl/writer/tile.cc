#include "cl/writer/tile.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_set.h"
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

bool Reads(const Expr& expr, const absl::flat_hash_set<const Expr*>& variables) {
  if (expr.kind == Expr::Kind::kVariable) return variables.contains(&expr);
  return std::ranges::any_of(expr.operands, [&](const ExprPtr& e) { return Reads(*e, variables); });
}

// Assignments that are meant to happen at once go through copies if one reads an earlier's target.
void AssignAtOnce(ir::Builder& builder, std::vector<ir::Statement> assignments) {
  absl::flat_hash_set<const Expr*> written;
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

struct Tile::Shared {
  struct Element {
    int piece = 0;
    int index = 0;
  };

  std::vector<ExprPtr> pieces;
  std::vector<Element> elements;
  // Of a tile that is not ok.
  std::string error;
  ir::Builder* error_owner = nullptr;
};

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

Tile Tile::Error(std::string message) { return Tile().BadView(std::move(message)); }

const std::string& Tile::error() const {
  static const auto* const kNone = new std::string();
  static const auto* const kUnset = new std::string("a tile is used before it has a value");
  if (ok()) return *kNone;
  return shared_ != nullptr ? shared_->error : *kUnset;
}

ir::Builder* Tile::Owner() const {
  for (int i = 0; i < rows_ * columns_; ++i) {
    if (ir::Builder* owner = OwnerOf(*lane(i / columns_, i % columns_).expr)) return owner;
  }
  return shared_ != nullptr ? shared_->error_owner : nullptr;
}

Tile Tile::BadView(std::string message) const {
  Tile tile;
  tile.shared_ =
      std::make_shared<const Shared>(Shared{.error = std::move(message), .error_owner = Owner()});
  return tile;
}

Tile Tile::Of(ExprPtr expr) {
  Tile tile;
  tile.dtype_ = expr->type.element;
  tile.rows_ = 1;
  tile.columns_ = expr->type.width;
  tile.expr_ = std::move(expr);
  return tile;
}

Tile Tile::Of(int rows, int columns, std::vector<ExprPtr> pieces) {
  if (pieces.size() == 1) return Of(std::move(pieces[0]));
  const auto shared = std::make_shared<Shared>(std::move(pieces));
  shared->elements.reserve(int64_t{rows} * columns);
  for (int piece = 0; piece < std::ssize(shared->pieces); ++piece) {
    for (int i = 0; i < shared->pieces[piece]->type.width; ++i)
      shared->elements.push_back({piece, i});
  }
  return Of(rows, columns, shared);
}

Tile Tile::Of(int rows, int columns, std::shared_ptr<const Shared> shared) {
  Tile tile;
  tile.dtype_ = shared->pieces[0]->type.element;
  tile.rows_ = rows;
  tile.columns_ = tile.row_step_ = columns;
  tile.shared_ = std::move(shared);
  return tile;
}

Tile::Lane Tile::lane(int row, int column) const {
  const int at = offset_ + row * row_step_ + column * column_step_;
  if (expr_ != nullptr) return {expr_, at};
  return {shared_->pieces[shared_->elements[at].piece], shared_->elements[at].index};
}

Tile Tile::View(int rows, int columns, int offset, int row_step, int column_step) const {
  Tile view = *this;
  view.rows_ = rows;
  view.columns_ = columns;
  view.offset_ = offset;
  view.row_step_ = row_step;
  view.column_step_ = column_step;
  view.literal_ = false;
  return view;
}

std::string Tile::Describe() const { return StrCat(NameOf(dtype_), " ", rows_, "x", columns_); }

std::optional<int64_t> Tile::AsInteger() const {
  if (!scalar() || IsFloat(dtype_) || !IsConstant(lane(0, 0))) return std::nullopt;
  return lane(0, 0).expr->integer;
}

Tile Tile::Expect(DataType type) const {
  if (!ok() || dtype_ == type) return *this;
  if (literal_ && IsFloat(type) && IsFloat(dtype_)) return Constant(type, lane(0, 0).expr->real);
  if (literal_ && IsInteger(dtype_) && type != DataType::kBool) {
    return Integer(type, lane(0, 0).expr->integer);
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
  return View(rows, columns, offset_ + row * row_step_ + column * column_step_, row_step_,
              column_step_);
}

Tile Tile::Transposed() const {
  return ok() ? View(columns_, rows_, offset_, column_step_, row_step_) : *this;
}

Tile Tile::BroadcastTo(int rows, int columns) const {
  if (!ok() || (rows == rows_ && columns == columns_)) return *this;
  if (rows < 1 || columns < 1 || (rows_ != rows && rows_ != 1) ||
      (columns_ != columns && columns_ != 1)) {
    return BadView(StrCat(Describe(), " does not broadcast to ", rows, "x", columns));
  }
  return View(rows, columns, offset_, rows_ == 1 ? 0 : row_step_, columns_ == 1 ? 0 : column_step_);
}

Tile Tile::JoinRows(const std::vector<Tile>& tiles) {
  if (tiles.empty()) return Error("there are no tiles to join");
  const Tile& first = tiles.front();
  if (tiles.size() == 1) return first.Slice(0, 0, first.rows_, first.columns_);
  int rows = 0;
  for (const Tile& tile : tiles) {
    if (!tile.ok()) return tile;
    if (tile.dtype_ != first.dtype_ || tile.columns_ != first.columns_) {
      return first.BadView(StrCat("cannot join ", first.Describe(), " and ", tile.Describe()));
    }
    rows += tile.rows_;
  }
  const auto shared = std::make_shared<Shared>();
  std::vector<ExprPtr>& pieces = shared->pieces;
  shared->elements.reserve(int64_t{rows} * first.columns_);
  for (const Tile& tile : tiles) {
    for (int row = 0; row < tile.rows_; ++row) {
      for (int column = 0; column < tile.columns_; ++column) {
        const auto [expr, index] = tile.lane(row, column);
        if (pieces.empty() || pieces.back() != expr) pieces.push_back(expr);
        shared->elements.push_back({static_cast<int>(pieces.size()) - 1, index});
      }
    }
  }
  return Of(rows, first.columns_, shared);
}

Tile Tile::JoinColumns(const std::vector<Tile>& tiles) {
  std::vector<Tile> transposed;
  transposed.reserve(tiles.size());
  for (const Tile& tile : tiles) transposed.push_back(tile.Transposed());
  return JoinRows(transposed).Transposed();
}

int Tile::RunLength(int row, int column) const {
  const Lane first = lane(row, column);
  if (column_step_ == 0 || (expr_ != nullptr && column_step_ == 1)) return columns_ - column;
  int ascending = 1;
  int repeated = 1;
  for (int i = 1; column + i < columns_; ++i) {
    const Lane next = lane(row, column + i);
    if (ascending == i && next.expr == first.expr && next.index == first.index + i) ++ascending;
    if (repeated == i && (SameValue(first, next) || (IsConstant(first) && IsConstant(next)))) {
      ++repeated;
    }
    if (std::max(ascending, repeated) <= i) break;
  }
  return std::max(ascending, repeated);
}

ExprPtr Tile::Vector(int row, int column, int width) const {
  const Lane first = lane(row, column);
  bool ascending = true;
  bool repeated = true;
  for (int i = 1; i < width; ++i) {
    const Lane next = lane(row, column + i);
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
  if (!ok()) return builder->Fail(error());
  const Tile source = value.Expect(dtype_).BroadcastTo(rows_, columns_);
  if (!source.ok())
    return builder->Fail(StrCat("assignment to ", Describe(), ": ", source.error()));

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
