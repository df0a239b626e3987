// Picks two of three numbers. Its family is among the quickest to compile.

#include <cstdint>
#include <iostream>
#include <vector>

#include "core/status.h"
#include "tessera/ops/indexing.h"

absl::Status Pick() {
  using tessera::Tensor;
  const std::vector<float> numbers = {10, 20, 30};
  const std::vector<int32_t> places = {2, 0};
  std::vector<float> picked(2);

  TESSERA_ASSIGN_OR_RETURN(const auto context, tessera::Context::Create());
  TESSERA_ASSIGN_OR_RETURN(const Tensor src, Tensor::Copy(context, numbers, {3}));
  TESSERA_ASSIGN_OR_RETURN(const Tensor indices, Tensor::Copy(context, places, {2}));
  TESSERA_ASSIGN_OR_RETURN(const Tensor dst, Tensor::Copy(context, picked, {2}));
  TESSERA_RETURN_IF_ERROR(
      RunOnce(context, tessera::Gather(), {{"src", src}, {"indices", indices}, {"dst", dst}}));
  TESSERA_RETURN_IF_ERROR(dst.Download(picked));

  std::cout << picked[0] << ' ' << picked[1] << '\n';
  return absl::OkStatus();
}

int main() { return ExitCode(Pick()); }
