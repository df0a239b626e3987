// Convolves a small volume. It depends on one family of operators, and so links no other.

#include "tessera/ops/conv3d.h"

#include <iostream>
#include <vector>

absl::Status Convolve() {
  using tessera::Tensor;
  const std::vector<float> volume = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  const std::vector<float> ones(8, 1);
  std::vector<float> sums(2);

  TESSERA_ASSIGN_OR_RETURN(const auto context, tessera::Context::Create());
  TESSERA_ASSIGN_OR_RETURN(const Tensor src, Tensor::Copy(context, volume, {1, 3, 2, 2, 1}));
  TESSERA_ASSIGN_OR_RETURN(const Tensor weights, Tensor::Copy(context, ones, {1, 2, 2, 2, 1}));
  TESSERA_ASSIGN_OR_RETURN(const Tensor dst, Tensor::Copy(context, sums, {1, 2, 1, 1, 1}));
  TESSERA_RETURN_IF_ERROR(
      RunOnce(context, tessera::Conv3d(), {{"src", src}, {"weights", weights}, {"dst", dst}}));
  TESSERA_RETURN_IF_ERROR(dst.Download(sums));

  std::cout << sums[0] << ' ' << sums[1] << '\n';
  return absl::OkStatus();
}

int main() {
  const absl::Status status = Convolve();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
