// Simplifies the axes of several tensors that a kernel walks together, by sorting them into memory
// order and coalescing neighbours. Dense tensors of any shape then share one program. It also has
// the strided views (split, permute, broadcast, slice) from which operators describe their work.

#ifndef TESSERA_CL_KERNELS_GENERATORS_AXES_H_
#define TESSERA_CL_KERNELS_GENERATORS_AXES_H_

#include <cstdint>
#include <vector>

#include "cl/abi/recipe.h"

namespace tessera {

// Keeps each index of a kernel within 32 bits.
inline constexpr int64_t kMostMerged = int64_t{1} << 30;

struct Axis {
  int64_t size = 1;
  Dims strides;  // One for each tensor.
};

using Axes = std::vector<Axis>;
using Views = std::vector<TensorView>;

// The views have one rank, and the first gives the sizes. A view of size 1 broadcasts.
Axes AxesOf(const Views& views);

// Slowest first, for one of the tensors.
Axes InMemoryOrder(Axes axes, size_t tensor);

// Without those of size 1, and with neighbours merged where every tensor allows. At least one
// stays.
Axes Merged(const Axes& axes, size_t tensors);

Axes Joined(Axes first, const Axes& second);
Dims SizesOf(const Axes& axes);
int64_t CountOf(const Axes& axes);

// Each view, with these axes in place of its own.
Views WithAxes(Views views, const Axes& axes);

// The same elements. These work at any rank, even above kMaxRank.
TensorView WithAxisInserted(TensorView view, int axis, int64_t size = 1);  // It broadcasts.
TensorView WithAxisSplit(TensorView view, int axis, const Dims& sizes);
TensorView WithAxisLast(TensorView view, int axis);
TensorView Permuted(TensorView view, const std::vector<int>& axes);
TensorView Broadcast(TensorView view, const Dims& shape);
// A vector, along one axis of a shape.
TensorView AlongAxis(TensorView vector, int axis, int rank);
// `count` positions from `start`.
TensorView Part(TensorView view, int axis, int64_t start, int64_t count, int64_t step = 1);

// The axes, slowest first.
std::vector<int> MemoryOrder(const TensorInfo& info);

// The axis longer than 1 with the least stride, or else the last.
int FastestAxis(const TensorInfo& info);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_AXES_H_
