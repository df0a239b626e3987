// The skeleton of reductions and normalizations: a kernel over tensors that are seen as rows of
// columns, where a few work-items (lanes) share each row and combine their partial results.
//
// Work-items load runs, which are vectors of neighbouring elements. Those lie along a row, or
// across several rows if it is the rows that are contiguous in memory.

#ifndef TESSERA_CL_KERNELS_GENERATORS_ROW_KERNEL_H_
#define TESSERA_CL_KERNELS_GENERATORS_ROW_KERNEL_H_

#include <cstdint>
#include <functional>
#include <string>

#include "cl/kernels/generators/grid.h"
#include "cl/kernels/generators/reducer.h"

namespace tessera {

struct Rows {
  // The views have one rank, and the first gives the shape and the order in memory.
  static Rows Of(const Views& views, const std::function<bool(int axis)>& is_column);

  // How the elements fall into runs of at most a given width.
  struct Counts {
    int64_t width = 1;  // Of a run.
    int64_t rows = 1;   // At least 1. Those that share their runs count once.
    int64_t runs = 0;   // In each of those.
  };

  bool runs_across() const;
  Counts InRunsOf(int most) const;
  Views Arranged() const { return WithAxes(views, Joined(rows, columns)); }

  Views views;
  Axes rows;
  Axes columns;
};

struct RowSchedule {
  int lanes = 1;  // The work-items that share a row.
  int width = 1;  // The most elements in a run.
  int split = 1;  // The work-groups that share a row, each with a result of its own.
  int held = 0;   // The row is read once, into registers.
};

class RowKernel : public writer::LaunchWriter {
 public:
  using Tile = writer::Tile;
  using Address = writer::Address;

  // Where one run of a row lies. If the row is held in registers, `number` says which of the
  // work-item's runs it is, and one past the row's end is not `valid`.
  struct Place {
    Coordinates coordinates;
    Tile first;  // The position in the row of its first element.
    Tile valid = true;
    int number = -1;
  };

  // A tensor at the work-item's row.
  struct Row {
    Address At(const Place& place) const;

    VectorAccess runs;
    Address start;
    int first_column_axis = 0;
  };

  static constexpr int kMostHeld = 128;

  // `state_bytes` is the size of one element's states, over all of the kernel's folds.
  RowKernel(RecipeWriter& r, absl::string_view name, const Rows& rows, const RowSchedule& schedule,
            int state_bytes = 8);

  // Declares a tensor argument, from one of the views that Rows::Arranged gives.
  Row Whole(const std::string& name, const TensorView& view, Access access);
  // The same, or with further axes of any size, for a tensor with one element for each row.
  Row PerRow(const std::string& name, const TensorView& view, Access access);

  int64_t slices() const { return slices_; }
  int width() const { return run_.width; }
  // Whether the work-item's row exists. If not, it repeats the last one.
  const Tile& in_range() const { return in_range_; }
  // Whether it is also the one that should store the row's results.
  Tile leads() const { return in_range_ && lane_ == 0; }

  // Writes `body` for each of the work-item's runs.
  void ForEach(const std::function<void(const Place&)>& body);
  // Combines the states of all of the row's runs, and gives the result to each of its work-items.
  Tile Fold(const Reducer& reducer, const std::function<Tile(const Place&)>& state_of);
  // The s32 positions of a run's elements in their row.
  Tile PositionsOf(const Place& place) const;

  void End();

 private:
  Place PlaceOf(const Tile& run);

  RecipeWriter& r_;
  RowSchedule s_;
  bool across_;
  VectorShape run_;
  Dims row_extents_;  // Both in runs.
  Dims column_extents_;
  int threads_ = 1;
  int unroll_ = 1;
  bool lanes_apart_ = false;
  int64_t slice_runs_ = 0;
  int64_t slices_ = 1;
  Tile lane_;
  Tile in_range_;
  Coordinates row_;
  Tile begin_ = 0;  // Of the work-group's runs.
  Tile end_;
};

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_ROW_KERNEL_H_
