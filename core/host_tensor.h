// A dense, row-major tensor in host memory.

#ifndef TESSERA_CORE_HOST_TENSOR_H_
#define TESSERA_CORE_HOST_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/data_type.h"
#include "core/tensor_info.h"

namespace tessera {

class HostTensor;
using SharedTensor = std::shared_ptr<const HostTensor>;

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

  std::span<std::byte> bytes();
  std::span<const std::byte> bytes() const;

  // By row-major index. Set rounds to nearest, and saturates integers.
  double Get(int64_t index) const;
  void Set(int64_t index, double value);
  // Reads the elements first, first + step, ... It is much faster than calling Get for each.
  void GetRun(int64_t first, int64_t step, std::span<double> values) const;

  // Internal from here on: for a model's constants, which are large and seldom read.
  using Loader = std::function<absl::StatusOr<SharedTensor>()>;
  // A tensor over memory that it shares, such as a mapped file. A write copies the memory first.
  // If `data` is null, the elements are computed on demand, and only Load can read them.
  static HostTensor Borrowed(DataType dtype, Dims shape, std::shared_ptr<const std::byte> data,
                             Loader load = nullptr);
  // The same elements, which stay in memory only while the result lives. For a tensor without a
  // loader, that is the tensor itself.
  static absl::StatusOr<SharedTensor> Load(const SharedTensor& tensor);
  bool has_loader() const { return load_ != nullptr; }

 private:
  TensorInfo info_;
  std::vector<std::byte> bytes_;
  std::shared_ptr<const std::byte> borrowed_;
  Loader load_;
};

using HostTensors = std::map<std::string, HostTensor, std::less<>>;

}  // namespace tessera

#endif  // TESSERA_CORE_HOST_TENSOR_H_
