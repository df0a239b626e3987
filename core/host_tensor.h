// A dense, row-major tensor that owns host memory.

#ifndef TESSERA_CORE_HOST_TENSOR_H_
#define TESSERA_CORE_HOST_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/data_type.h"
#include "core/tensor_info.h"

namespace tessera {

class HostTensor {
 public:
  HostTensor() = default;
  // Filled with zeros.
  HostTensor(DataType dtype, Dims shape);
  // One value for each element, stored as by Set.
  HostTensor(DataType dtype, Dims shape, std::span<const double> values);

  const TensorInfo& info() const { return info_; }
  DataType dtype() const { return info_.dtype; }
  const Dims& shape() const { return info_.shape; }
  int64_t elements() const { return info_.elements(); }

  std::span<std::byte> bytes() { return bytes_; }
  std::span<const std::byte> bytes() const { return bytes_; }

  // By row-major index. Set rounds to nearest, and saturates integers.
  double Get(int64_t index) const;
  void Set(int64_t index, double value);
  // Reads the elements first, first + step, ... It is much faster than calling Get for each.
  void GetRun(int64_t first, int64_t step, std::span<double> values) const;

 private:
  TensorInfo info_;
  std::vector<std::byte> bytes_;
};

using HostTensors = std::map<std::string, HostTensor, std::less<>>;

}  // namespace tessera

#endif  // TESSERA_CORE_HOST_TENSOR_H_
