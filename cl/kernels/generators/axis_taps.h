// The elements that a resize reads along one axis, and their weights. Positions are exact
// fractions, so every device picks the same elements. The host tabulates them, except along an axis
// too long for a table.

#ifndef TESSERA_CL_KERNELS_GENERATORS_AXIS_TAPS_H_
#define TESSERA_CL_KERNELS_GENERATORS_AXIS_TAPS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "cl/kernels/generators/grid.h"
#include "cl/kernels/recipe_writer.h"
#include "core/ops/pooling.h"

namespace tessera {

// A position among the elements of an axis. Neither distance is 1 less the other, which would
// cancel.
struct AxisPosition {
  writer::Tile whole;  // Its floor, as an s64.
  writer::Tile back;   // From there.
  writer::Tile ahead;  // To the next element.
};

// Of a run of outputs. Each function takes the tap's number, and gives a row.
struct Taps {
  writer::Tile count;  // A constant, unless the filter is widened.
  std::function<writer::Tile(const writer::Tile&)> positions;
  std::function<writer::Tile(const writer::Tile&)> weights;  // None for the nearest element.
};

// Consecutive outputs along an axis.
struct OutputRun {
  writer::Tile first;
  int length = 1;
  bool aligned = true;  // Whether `first` is a multiple of the length.
  int repeats = 1;      // How often a row of weights has each of them.
};

struct TapTables {
  TensorView positions;               // [taps, outputs]
  std::optional<TensorView> weights;  // [taps, outputs * repeats]
};

// Adds tables to the recipe, with whatever fills them.
using TableMaker = std::function<TapTables(int repeats)>;

class AxisTaps {
 public:
  // `tables` replaces the host's.
  AxisTaps(const Resize& op, int axis, int64_t inputs, TableMaker tables = nullptr);

  // The most that an output has.
  int64_t count() const { return count_; }
  bool tabulated() const { return tables_ || outputs_ <= Resize::kLongestTable; }

  // Without a table, the run must be one output, and the filter must not be widened.
  Taps Of(RecipeWriter& r, GridKernel& w, const OutputRun& run) const;
  // For the nearest element, `whole` is that.
  AxisPosition Locate(GridKernel& w, const writer::Tile& output) const;

 private:
  // Output x lies at (step * x + start) / unit among the inputs.
  struct Line {
    int64_t step = 0;
    int64_t start = 0;
    int64_t unit = 2;  // Even, so that halves are exact.
  };

  Line ExactLine() const;
  TapTables HostTables(RecipeWriter& r, int repeats) const;
  Taps FromTables(GridKernel& w, const TapTables& tables, const OutputRun& run) const;
  Taps Computed(GridKernel& w, const writer::Tile& output) const;
  writer::Tile Integer(GridKernel& w, const char* name, int64_t value) const;

  const Resize& op_;
  int axis_;
  int64_t inputs_;
  int64_t outputs_;
  bool smooths_;
  TableMaker tables_;
  int64_t count_ = 1;
  Line line_;
  // The whole elements of a negative start are kept apart, so that quotients are floors.
  int64_t behind_ = 0;
};

// Of the four elements around a position, by Keys' kernel with the parameter `a`.
std::vector<writer::Tile> CubicWeights(writer::KernelWriter& w, const writer::Tile& a,
                                       const writer::Tile& back, const writer::Tile& ahead);

// values[n], where n may be known only as the kernel runs.
writer::Tile Nth(const std::vector<writer::Tile>& values, const writer::Tile& n);

// The view, for runs that may start at any element.
TensorView WithoutAlignment(TensorView view);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_AXIS_TAPS_H_
