// What the ways of scatter.h share: the axes of a scatter, and the arithmetic of its updates.

#ifndef TESSERA_CL_OPS_INDEXING_SCATTER_LAYOUT_H_
#define TESSERA_CL_OPS_INDEXING_SCATTER_LAYOUT_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "cl/ops/indexing/indexed.h"

namespace tessera {

struct Scatter {
  TensorView src;
  TensorView dst;
  Indexed indexed;     // `dense` holds the updates, and `table` lies in dst.
  TensorView initial;  // The same as that table, of src.
  Update update = Update::kReplace;
  bool unique = false;
  OutOfRange out_of_range = OutOfRange::kError;
};

// The updates' axes, by what changes along them. An update's coordinates are [lines...,
// colliding..., slice...], and those of a cell, which is an element of the table, are [lines...,
// slice..., tuple...]. The tuples of a line name its targets.
struct ScatterLayout {
  explicit ScatterLayout(const Scatter& given);

  int64_t updates() const { return CountOf(colliding); }  // Of a line.
  int64_t targets() const { return SaturatingProduct(target_shape); }
  // The updates that an average target gets.
  int64_t mean_segment() const { return updates() / std::max<int64_t>(targets(), 1); }
  // The widest run of the slice, in the updates and in the cells.
  VectorShape UpdateRun(int width) const;
  VectorShape CellRun(int width) const;

  // `at` is [lines..., anything, slice...]. Returns the coordinates of the line's update `index`.
  Coordinates UpdateAt(writer::KernelWriter& w, Coordinates at, const writer::Tile& index) const;
  Coordinates CellOf(const IndexTuple& tuple) const;
  // The row-major index of the tuple's target, or -1 if it is out of range.
  writer::Tile TargetOf(writer::KernelWriter& w, const IndexTuple& tuple, DataType type) const;

  Update update;
  OutOfRange out_of_range;
  Axes lines;      // Each has indices and a part of the table of its own.
  Axes colliding;  // Only the indices tell these updates' targets apart.
  Axes slice;      // One tuple of indices moves all of these.
  Dims target_shape;
  Indexed indexed;
  TensorView cells;
  TensorView initial_cells;
};

inline bool IsFloatSum(DataType type, Update update) {
  return IsFloat(type) && (update == Update::kAdd || update == Update::kSubtract);
}

// The value of some cells, to which updates are applied in order.
struct RunningValue {
  // Whether a sum of so many terms needs `low`.
  static bool IsCompensated(DataType type, Update update, int64_t terms);
  // Declares one that takes at most `terms` updates.
  static RunningValue From(writer::KernelWriter& w, const writer::Tile& first, Update update,
                           int64_t terms);

  void Apply(writer::KernelWriter& w, const writer::Tile& given) const;

  Update update;
  writer::Tile value;
  std::optional<writer::Tile> low;  // What f32 has rounded away from a sum.
};

}  // namespace tessera

#endif  // TESSERA_CL_OPS_INDEXING_SCATTER_LAYOUT_H_
