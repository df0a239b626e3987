// Sums each 2x2 window of a 3x3 image.

#include <iostream>
#include <vector>

#include "core/status.h"
#include "tessera/ops/convolution.h"

absl::Status Convolve() {
  using tessera::Tensor;
  const std::vector<float> image = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  const std::vector<float> ones(4, 1);
  std::vector<float> sums(4);

  TESSERA_ASSIGN_OR_RETURN(const auto context, tessera::Context::Create());
  TESSERA_ASSIGN_OR_RETURN(const Tensor src, Tensor::Copy(context, image, {1, 3, 3, 1}));
  TESSERA_ASSIGN_OR_RETURN(const Tensor weights, Tensor::Copy(context, ones, {1, 2, 2, 1}));
  TESSERA_ASSIGN_OR_RETURN(const Tensor dst, Tensor::Copy(context, sums, {1, 2, 2, 1}));
  TESSERA_RETURN_IF_ERROR(
      RunOnce(context, tessera::Conv2d(), {{"src", src}, {"weights", weights}, {"dst", dst}}));
  TESSERA_RETURN_IF_ERROR(dst.Download(sums));

  std::cout << sums[0] << ' ' << sums[1] << ' ' << sums[2] << ' ' << sums[3] << '\n';
  return absl::OkStatus();
}

int main() { return ExitCode(Convolve()); }
