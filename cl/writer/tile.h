// A tile is a small matrix of values of one type in a work-item's registers. It is the writer's
// only kind of value: a scalar is a 1x1 tile, and a vector is a row.
//
//   const Tile sum = w.Var("sum", Tile::Constant(DataType::kF32, 0, 4, 8));  // 4x8 accumulators.
//   sum += a * b;            // A 4x1 column times a 1x8 row broadcasts to their outer product.
//   sum.Row(0).Assign(0.0);  // A view of a variable can be assigned to.
//
// Any width works: rows are cut into legal OpenCL vectors when they are used. A Tile is a cheap
// handle to expressions, so C++ assignment only rebinds it; Assign and the compound operators write
// statements. A mistake gives a tile that carries the error, and any statement that uses it fails
// the kernel. operations.h has the arithmetic.

#ifndef TESSERA_CL_WRITER_TILE_H_
#define TESSERA_CL_WRITER_TILE_H_

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/data_type.h"

// Internal. Only cl/writer/ir.h and builder.h define these.
namespace tessera::ir {
class Builder;
struct Expr;
struct Function;
struct Memory;
struct Parameter;
using ExprPtr = std::shared_ptr<const Expr>;
}  // namespace tessera::ir

namespace tessera::writer {

class Tile {
 public:
  Tile() = default;
  // A number from C++ takes the type of the tile that it meets. On its own it is s32, f32 or bool.
  template <std::integral T>
  Tile(T value)  // NOLINT(google-explicit-constructor)
      : Tile(IntegerLiteral(static_cast<int64_t>(value), std::same_as<T, bool>)) {}
  Tile(double value);  // NOLINT(google-explicit-constructor)

  static Tile Constant(DataType type, double value, int rows = 1, int columns = 1);
  static Tile Constant(DataType type, const std::vector<std::vector<double>>& rows);
  static Tile Integer(DataType type, int64_t value);

  bool ok() const { return rows_ > 0; }
  const std::string& error() const;
  DataType dtype() const { return dtype_; }
  int rows() const { return rows_; }
  int columns() const { return columns_; }
  bool scalar() const { return rows_ == 1 && columns_ == 1; }
  // Such as "f32 4x8".
  std::string Describe() const;
  // The value of a constant integer or bool scalar.
  std::optional<int64_t> AsInteger() const;

  // Views. A view of a variable can be assigned to.
  Tile Slice(int row, int column, int rows, int columns) const;
  Tile Row(int row) const { return Slice(row, 0, 1, columns_); }
  Tile Column(int column) const { return Slice(0, column, rows_, 1); }
  Tile Columns(int first, int count) const { return Slice(0, first, rows_, count); }
  Tile At(int row, int column) const { return Slice(row, column, 1, 1); }
  Tile Transposed() const;
  Tile BroadcastTo(int rows, int columns) const;
  static Tile JoinRows(const std::vector<Tile>& tiles);
  static Tile JoinColumns(const std::vector<Tile>& tiles);

  // The value broadcasts to this tile's shape, and is read in full before anything is written.
  void Assign(const Tile& value) const;

  // Internal from here on: for the writer and for lowerings.

  // One element: a component of a vector expression. It has nothing to do with a subgroup's lanes.
  struct Lane {
    const ir::ExprPtr& expr;  // It lives as long as the tile.
    int index = 0;
  };

  static Tile Error(std::string message);
  static Tile Of(ir::ExprPtr expr);
  // The components of the pieces fill the rows in turn.
  static Tile Of(int rows, int columns, std::vector<ir::ExprPtr> pieces);
  bool literal() const { return literal_; }
  // This tile, which must have the type `type` unless it is a literal that fits it.
  Tile Expect(DataType type) const;
  Lane lane(int row, int column) const;
  // How many elements from here on can be read as one vector, with no shuffling.
  int RunLength(int row, int column) const;
  ir::ExprPtr Vector(int row, int column, int width) const;
  ir::ExprPtr expr() const { return Vector(0, 0, columns_); }

 private:
  struct Shared;

  static Tile IntegerLiteral(int64_t value, bool is_bool);
  static Tile Of(int rows, int columns, std::shared_ptr<const Shared> shared);
  // The kernel that this tile belongs to. Null for constants.
  ir::Builder* Owner() const;
  Tile View(int rows, int columns, int offset, int row_step, int column_step) const;
  // An error in place of a view. It keeps the owner, who must be told of an assignment to it.
  Tile BadView(std::string message) const;

  // A model writes its kernels again for each shape, so copies and views must be cheap. A tile is a
  // strided view of the components of `expr_`, or else of the elements of `shared_`.
  ir::ExprPtr expr_;
  std::shared_ptr<const Shared> shared_;
  int offset_ = 0;
  int row_step_ = 0;
  int column_step_ = 1;
  int rows_ = 0;
  int columns_ = 0;
  DataType dtype_ = DataType::kS32;
  bool literal_ = false;
};

}  // namespace tessera::writer

#endif  // TESSERA_CL_WRITER_TILE_H_
