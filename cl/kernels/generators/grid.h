// The simplest kind of kernel: one work-item for each vector (a run of neighbouring elements) of a
// shape of any rank. This one doubles a tensor:
//
//   GridKernel w(r, "double", dst.info, VectorShape::Along(dst.info, dst.info.rank() - 1, 4));
//   const VectorAccess in = w.Input("src", src);
//   w.Output("dst", dst).Set(w.at(), in.Get(w.at()) * 2.0);
//   w.End();

#ifndef TESSERA_CL_KERNELS_GENERATORS_GRID_H_
#define TESSERA_CL_KERNELS_GENERATORS_GRID_H_

#include <string>

#include "cl/kernels/generators/axes.h"
#include "cl/kernels/generators/vector_access.h"
#include "cl/kernels/recipe_writer.h"
#include "cl/writer/launch_writer.h"

namespace tessera {

// The coordinates of a row-major index, which is an s32 that is not negative.
Coordinates Decompose(writer::KernelWriter& w, const std::string& name, const writer::Tile& index,
                      const Dims& shape);

class GridKernel : public writer::LaunchWriter {
 public:
  // Neighbouring work-items follow the memory of `like`.
  GridKernel(RecipeWriter& r, absl::string_view name, const TensorInfo& like, VectorShape run = {});
  GridKernel(RecipeWriter& r, absl::string_view name, const Dims& shape, VectorShape run = {})
      : GridKernel(r, name, TensorInfo(DataType::kU8, shape), run) {}

  // Of the first element of the work-item's run.
  const Coordinates& at() const { return at_; }
  int width() const { return run_.width; }

  // What divides the coordinate of each run.
  int alignment() const { return alignment_; }
  // Moves the last run back to end at `length`, so it writes some of the same values as another.
  void OverlapLastRun(int64_t length);

  // Tensors whose runs lie along the same axis as the grid's.
  VectorAccess Input(const std::string& name, const TensorView& view) {
    return Output(name, view, Access::kRead);
  }
  VectorAccess Output(const std::string& name, const TensorView& view,
                      Access access = Access::kWrite) {
    return VectorAccess(*this, name, view, access, run_).Narrowed(run_.width, alignment_);
  }
  // One that is read an element at a time.
  VectorAccess Elements(const std::string& name, const TensorView& view) {
    return {*this, name, view, Access::kRead};
  }

  // An f32 scalar argument, with `value` as its default.
  writer::Tile Real(absl::string_view name, double value) {
    return Scalar(name, DataType::kF32, value);
  }

  // Adds the launch to the recipe.
  void End();

 private:
  RecipeWriter& r_;
  VectorShape run_;
  int alignment_ = run_.width;
  Dims window_;
  Coordinates at_;
};

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_GRID_H_
