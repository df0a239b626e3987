// Plans an int8 convolution once, with a scale for each filter, and runs it on two images. One
// filter averages 2x2 pixels and adds 1, and the other takes their difference along the diagonal.

#include <cstdint>
#include <iostream>
#include <vector>

#include "tessera/ops/convolution.h"

using tessera::DataType;
using tessera::Tensor;
using tessera::TensorInfo;

absl::Status Convolve() {
  // real = scale * (q - zero_point). The bias is in units of src's scale times the filter's.
  TensorInfo src(DataType::kS8, {1, 3, 3, 1});
  src.quantization = {.scales = {0.5}, .zero_point = -10};
  TensorInfo weights(DataType::kS8, {2, 2, 2, 1});
  weights.quantization = {.scales = {0.0625, 0.5}};
  weights.constant = true;
  const TensorInfo bias(DataType::kS32, {2});
  TensorInfo dst(DataType::kS8, {1, 2, 2, 2});
  dst.quantization = {.scales = {0.25}, .zero_point = -20};
  const tessera::TensorInfos infos = {
      {"src", src}, {"weights", weights}, {"bias", bias}, {"dst", dst}};

  TESSERA_ASSIGN_OR_RETURN(const auto context, tessera::Context::Create());
  TESSERA_ASSIGN_OR_RETURN(const auto plan,
                           tessera::Plan::Create(context, tessera::Conv2d(), infos));
  tessera::Tensors tensors;
  for (const auto& [slot, info] : infos) {
    TESSERA_ASSIGN_OR_RETURN(const Tensor tensor, Tensor::Allocate(context, info));
    tensors.emplace(slot, tensor);
  }
  // Constants hold their data before they are bound, since binding may pack them.
  TESSERA_RETURN_IF_ERROR(
      tensors.at("weights").Upload(std::vector<int8_t>{4, 4, 4, 4, -2, 0, 0, 2}));
  TESSERA_RETURN_IF_ERROR(tensors.at("bias").Upload(std::vector<int32_t>{32, 0}));
  TESSERA_ASSIGN_OR_RETURN(const tessera::Binding binding, plan.Bind(tensors));

  const std::vector<int8_t> ramp = {-9, -8, -7, -6, -5, -4, -3, -2, -1};
  const std::vector<int8_t> zeros(9, -10);
  for (const std::vector<int8_t>& image : {ramp, zeros}) {
    std::vector<int8_t> result(dst.elements());
    TESSERA_RETURN_IF_ERROR(tensors.at("src").Upload(image));
    TESSERA_RETURN_IF_ERROR(binding.Run());
    TESSERA_RETURN_IF_ERROR(tensors.at("dst").Download(result));
    for (const int8_t q : result)
      std::cout << dst.quantization.scales[0] * (q - dst.quantization.zero_point) << ' ';
    std::cout << '\n';
  }
  return absl::OkStatus();
}

int main() {
  const absl::Status status = Convolve();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
