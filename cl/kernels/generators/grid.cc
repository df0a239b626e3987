#include "cl/kernels/generators/grid.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "cl/writer/divisor.h"

namespace tessera {

using writer::Tile;

Coordinates Decompose(writer::KernelWriter& w, const std::string& name, const Tile& index,
                      const Dims& shape) {
  Coordinates coordinates(shape.size());
  Tile rest = index;
  for (size_t axis = shape.size(); axis-- > 1;) {
    const auto parts =
        writer::Divisor(w, absl::StrCat(name, axis), std::max<int64_t>(shape[axis], 1))
            .Divide(rest);
    coordinates[axis] = parts.remainder;
    rest = parts.quotient;
  }
  if (!shape.empty()) coordinates[0] = rest;
  return coordinates;
}

GridKernel::GridKernel(RecipeWriter& r, absl::string_view name, const TensorInfo& like,
                       VectorShape run)
    : LaunchWriter(name, r.lowering()), r_(r), run_(run), at_(like.rank()) {
  std::vector<int> order = MemoryOrder(like);
  const auto extent = [&](int axis) { return like.dim(axis) / (axis == run.axis ? run.width : 1); };
  // Each dimension of the window takes as many axes as a 32-bit index can count.
  while (!order.empty()) {
    Dims extents = {extent(order.back())};
    for (auto axis = order.rbegin() + 1;
         axis != order.rend() && SaturatingProduct(extents) * extent(*axis) <= kMostMerged;
         ++axis) {
      extents.insert(extents.begin(), extent(*axis));
    }
    const auto dimension = static_cast<int>(window_.size());
    window_.push_back(SaturatingProduct(extents));
    Coordinates coordinates = Decompose(*this, absl::StrCat("extent", dimension, "_"),
                                        WindowCoordinate(dimension), extents);
    for (; !coordinates.empty(); coordinates.pop_back(), order.pop_back()) {
      at_[order.back()] =
          Let("at", coordinates.back() * (order.back() == run.axis ? run.width : 1));
    }
  }
}

void GridKernel::OverlapLastRun(int64_t length) {
  at_[run_.axis] = Let("at", Min(at_[run_.axis], IntScalar("last_run", length - run_.width)));
  alignment_ = 1;
}

void GridKernel::End() { r_.Add(FinishLaunch(Window::Of(window_))); }

}  // namespace tessera
