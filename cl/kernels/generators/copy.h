// The one strided copy behind all data movement. It moves bits, in the widest words that the
// tensors allow, so all types of one size share a program.

#ifndef TESSERA_CL_KERNELS_GENERATORS_COPY_H_
#define TESSERA_CL_KERNELS_GENERATORS_COPY_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "cl/kernels/generators/axes.h"
#include "cl/kernels/recipe_writer.h"
#include "core/ops/movement.h"

namespace tessera {

// Position i of dst reads (start + i * direction) / spacing of src, if that is whole.
struct AxisMap {
  int axis = 0;
  int64_t start = 0;
  int direction = 1;
  int64_t spacing = 1;
};

struct Copy {
  // Of one shape, except along the mapped axes.
  TensorView src;
  TensorView dst;
  std::vector<AxisMap> maps;
  // What lies outside src.
  Pad::Mode border = Pad::Mode::kConstant;
  double value = 0;
};

struct CopySchedule {
  static CopySchedule For(const DeviceInfo& device);

  int width = 1;  // The most words that a work-item moves.
  int tile = 0;   // If not 0, a transposition goes through local memory, this many words square.
  int block = 0;  // If not 0, it otherwise goes through registers, this many elements square.
};

void AddCopy(RecipeWriter& r, const Copy& copy, const CopySchedule& schedule);
// The parts fill dst, one after another along the axis.
void AddConcatenation(RecipeWriter& r, const Views& parts, const TensorView& dst, int axis,
                      const CopySchedule& schedule);
void AddSplit(RecipeWriter& r, const TensorView& src, const Views& parts, int axis,
              const CopySchedule& schedule);
// Between two shapes with the same number of elements.
void AddReshape(RecipeWriter& r, const TensorView& src, const TensorView& dst,
                const CopySchedule& schedule);
void AddFill(RecipeWriter& r, const TensorView& dst, double value, const CopySchedule& schedule);

// The same memory as unsigned integers of the same size.
TensorView AsBits(TensorView view);

// For an operator that is made of copies: "copy:width=N,tile=N,block=N".
Implementation ImplementAsCopies(
    const std::function<void(RecipeWriter&, const Problem&, const CopySchedule&)>& write);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_COPY_H_
