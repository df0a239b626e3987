// Multiplies two matrices on the default device, and prints the result.

#include <iostream>
#include <vector>

#include "tessera/tessera.h"

absl::Status Multiply() {
  using tessera::Tensor;
  const std::vector<float> left = {1, 2, 3, 4, 5, 6};
  const std::vector<float> right = {7, 8, 9, 10, 11, 12};
  std::vector<float> product(4);

  TESSERA_ASSIGN_OR_RETURN(const auto context, tessera::Context::Create());
  TESSERA_ASSIGN_OR_RETURN(const Tensor a, Tensor::Copy(context, left, {2, 3}));
  TESSERA_ASSIGN_OR_RETURN(const Tensor b, Tensor::Copy(context, right, {3, 2}));
  TESSERA_ASSIGN_OR_RETURN(const Tensor dst, Tensor::Copy(context, product, {2, 2}));
  TESSERA_RETURN_IF_ERROR(RunOnce(context, tessera::Gemm(), {{"a", a}, {"b", b}, {"dst", dst}}));
  TESSERA_RETURN_IF_ERROR(dst.Download(product));

  std::cout << product[0] << ' ' << product[1] << '\n' << product[2] << ' ' << product[3] << '\n';
  return absl::OkStatus();
}

int main() {
  const absl::Status status = Multiply();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
