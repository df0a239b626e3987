// Writes a kernel that averages each pixel with its left and right neighbours, runs it on the
// default device, and prints the result.

#include <iostream>
#include <vector>

#include "cl/runtime/kernel.h"
#include "cl/targets/lowerings.h"
#include "cl/writer/sampler.h"

namespace {

using tessera::Access;
using tessera::Tensor;
using tessera::TensorType;
namespace writer = tessera::writer;

constexpr int kPixelsPerItem = 4;

absl::StatusOr<tessera::KernelSource> WriteBlur(const writer::Lowering& lowering,
                                                const tessera::TensorInfo& src_info,
                                                const tessera::TensorInfo& dst_info) {
  writer::KernelWriter w("blur", lowering);
  const writer::Sampler src({w, "src", TensorType::Of(src_info, Access::kRead)},
                            {.borders = {writer::Border::kNone, writer::Border::kClamp}});
  const writer::Sampler dst({w, "dst", TensorType::Of(dst_info, Access::kWrite)});
  const writer::Tile x = w.WindowCoordinate(0);
  const writer::Tile y = w.WindowCoordinate(1);

  const writer::Tile pixels = src.Load({y, x - 1}, kPixelsPerItem + 2);
  const writer::Tile sum = w.Var("sum", pixels.Columns(0, kPixelsPerItem));
  for (int tap = 1; tap < 3; ++tap) sum += pixels.Columns(tap, kPixelsPerItem);
  dst.Store({y, x}, sum / 3);
  return w.Finish();
}

absl::Status Blur() {
  constexpr int kHeight = 2;
  constexpr int kWidth = 5;
  std::vector<float> pixels = {0, 0, 9, 0, 0, 3, 6, 9, 12, 15};

  TESSERA_ASSIGN_OR_RETURN(const auto context, tessera::Context::Create());
  TESSERA_ASSIGN_OR_RETURN(const Tensor src, Tensor::Copy(context, pixels, {kHeight, kWidth}));
  TESSERA_ASSIGN_OR_RETURN(const Tensor dst, Tensor::Allocate(context, src.info()));
  const auto lowering = tessera::LoweringFor(context.info());
  TESSERA_ASSIGN_OR_RETURN(const auto source, WriteBlur(*lowering, src.info(), dst.info()));
  TESSERA_ASSIGN_OR_RETURN(auto kernel, tessera::Kernel::Create(context, source));
  const tessera::Window window({{0, kWidth, kPixelsPerItem}, {0, kHeight, 1}});
  TESSERA_RETURN_IF_ERROR(kernel.Bind({.tensors = {{"src", src}, {"dst", dst}}, .window = window}));
  TESSERA_RETURN_IF_ERROR(kernel.Enqueue());
  TESSERA_RETURN_IF_ERROR(dst.Download(pixels));

  for (int i = 0; i < kHeight * kWidth; ++i) {
    std::cout << pixels[i] << ((i + 1) % kWidth == 0 ? '\n' : ' ');
  }
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Blur();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
