// Writes a kernel that averages each pixel with its left and right neighbours, and runs it. That is
// a case of the operator "pool", so the harness can check it, and catches a wrong border.

#include <iostream>
#include <string>
#include <vector>

#include "tessera/conformance.h"
#include "tessera/writer.h"

using tessera::Access;
using tessera::Tensor;
using tessera::writer::Border;
using tessera::writer::Sampler;
using tessera::writer::Tile;

// Of tensors [images, channels, width], with any type, strides and storage.
tessera::Implementation Blur(Border border) {
  return tessera::writer::SingleKernel(
      "blur", [=](tessera::writer::LaunchWriter& w, const tessera::Problem& problem) {
        constexpr int kPixels = 4;  // For each work-item.
        const tessera::TensorInfo& info = problem.tensor("src");
        const Sampler src(w.Tensor({"src", info}, Access::kRead),
                          {.borders = {Border::kNone, Border::kNone, border}});
        const Sampler dst(w.Tensor({"dst", problem.tensor("dst")}, Access::kWrite));
        const Tile x = w.WindowCoordinate(0);
        const Tile channel = w.WindowCoordinate(1);
        const Tile image = w.WindowCoordinate(2);

        const Tile pixels = src.Load({image, channel, x - 1}, kPixels + 2);
        const Tile sum = w.Var("sum", pixels.Columns(0, kPixels));
        for (int tap = 1; tap < 3; ++tap) sum += pixels.Columns(tap, kPixels);
        // OpenCL's division may be 2.5 ULPs off, so the remainder corrects it.
        const Tile mean = w.Let("mean", sum / 3);
        dst.Store({image, channel, x}, mean + MultiplyAdd(mean, -3, sum) / 3);
        return w.FinishLaunch(
            tessera::Window({{0, info.dim(2), kPixels}, {0, info.dim(1)}, {0, info.dim(0)}}));
      });
}

absl::StatusOr<tessera::Case> BlurCase(const std::string& tensors) {
  return tessera::ParseCase("pool function=average layout=nchw kernel=3 pad=1 count_padding=1 " +
                            tensors);
}

absl::Status RunBlur(const tessera::Context& context) {
  std::vector<float> pixels = {3, 6, 9, 12, 15};
  TESSERA_ASSIGN_OR_RETURN(const tessera::Case c, BlurCase("src=1x1x5"));
  TESSERA_ASSIGN_OR_RETURN(const auto plan,
                           tessera::Plan::Create(context, c.problem, Blur(Border::kConstant)));
  TESSERA_ASSIGN_OR_RETURN(const Tensor src, Tensor::Copy(context, pixels, {1, 1, 5}));
  TESSERA_ASSIGN_OR_RETURN(const Tensor dst, Tensor::Allocate(context, src.info()));
  TESSERA_RETURN_IF_ERROR(RunOnce(plan, {{"src", src}, {"dst", dst}}));
  TESSERA_RETURN_IF_ERROR(dst.Download(pixels));
  for (const float pixel : pixels) std::cout << pixel << ' ';
  std::cout << '\n';
  return absl::OkStatus();
}

absl::Status CheckBlur(const tessera::Context& context, const std::string& tensors, Border border) {
  TESSERA_ASSIGN_OR_RETURN(const tessera::Case c, BlurCase(tensors));
  const auto result = tessera::conformance::Check(context, c, Blur(border));
  std::cout << tensors << ": " << NameOf(result.outcome) << '\n';
  if (!result.message.empty()) std::cout << "  " << result.message << '\n';
  return absl::OkStatus();
}

absl::Status RunAndCheck() {
  TESSERA_ASSIGN_OR_RETURN(const auto context, tessera::Context::Create());
  TESSERA_RETURN_IF_ERROR(RunBlur(context));
  TESSERA_RETURN_IF_ERROR(CheckBlur(context, "src=2x3x37", Border::kConstant));
  TESSERA_RETURN_IF_ERROR(
      CheckBlur(context, "dtype=f16 src=2x3x37 src_strides=111,1,3", Border::kConstant));
  // This repeats the pixel at the edge, where the operator has a zero.
  return CheckBlur(context, "src=2x3x37", Border::kClamp);
}

int main() {
  const absl::Status status = RunAndCheck();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
