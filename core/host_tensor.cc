#include "core/host_tensor.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "core/float16.h"

namespace tessera {
namespace {

// Each format gives an element's stored type and its conversions from and to double.
template <typename T>
struct IntegerFormat {
  using Stored = T;
  static double Decode(T stored) { return static_cast<double>(stored); }
  static T Encode(double value) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<double>(Limits::min())) return Limits::min();
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
    return static_cast<T>(std::rint(value));
  }
};

struct BoolFormat {
  using Stored = uint8_t;
  static double Decode(uint8_t stored) { return stored; }
  static uint8_t Encode(double value) { return value != 0 ? 1 : 0; }
};

template <typename T>
struct FloatFormat {
  using Stored = T;
  static double Decode(T stored) { return stored; }
  static T Encode(double value) { return static_cast<T>(value); }
};

template <float (*kWiden)(uint16_t), uint16_t (*kRound)(double)>
struct Float16Format {
  using Stored = uint16_t;
  static double Decode(uint16_t stored) { return kWiden(stored); }
  static uint16_t Encode(double value) { return kRound(value); }
};

template <typename Function>
void WithFormat(DataType dtype, Function function) {
  switch (dtype) {
    case DataType::kBool:
      return function(BoolFormat());
    case DataType::kU8:
      return function(IntegerFormat<uint8_t>());
    case DataType::kS8:
      return function(IntegerFormat<int8_t>());
    case DataType::kU16:
      return function(IntegerFormat<uint16_t>());
    case DataType::kS16:
      return function(IntegerFormat<int16_t>());
    case DataType::kU32:
      return function(IntegerFormat<uint32_t>());
    case DataType::kS32:
      return function(IntegerFormat<int32_t>());
    case DataType::kU64:
      return function(IntegerFormat<uint64_t>());
    case DataType::kS64:
      return function(IntegerFormat<int64_t>());
    case DataType::kF16:
      return function(Float16Format<HalfToFloat, RoundToHalf>());
    case DataType::kBF16:
      return function(Float16Format<BFloat16ToFloat, RoundToBFloat16>());
    case DataType::kF32:
      return function(FloatFormat<float>());
    case DataType::kF64:
      return function(FloatFormat<double>());
  }
}

// In small pages, the faults of fresh memory take several times as long as filling it.
std::vector<std::byte> ZeroBytes(size_t count) {
  constexpr size_t kHugePage = 2 << 20;
  std::vector<std::byte> bytes;
  bytes.reserve(count);
  void* start = bytes.data();
  size_t left = count;
  if (std::align(kHugePage, kHugePage, start, left) != nullptr)
    madvise(start, left / kHugePage * kHugePage, MADV_HUGEPAGE);  // Only a hint.
  bytes.resize(count);
  return bytes;
}

}  // namespace

HostTensor::HostTensor(DataType dtype, Dims shape)
    : info_(dtype, std::move(shape)), bytes_(ZeroBytes(info_.span_bytes())) {}

HostTensor::HostTensor(DataType dtype, Dims shape, std::span<const double> values)
    : HostTensor(dtype, std::move(shape)) {
  const int64_t count = std::min<int64_t>(elements(), std::ssize(values));
  for (int64_t i = 0; i < count; ++i) Set(i, values[i]);
}

HostTensor HostTensor::Borrowed(DataType dtype, Dims shape, std::shared_ptr<const std::byte> data,
                                Loader load) {
  HostTensor tensor;
  tensor.info_ = TensorInfo(dtype, std::move(shape));
  tensor.borrowed_ = std::move(data);
  tensor.load_ = std::move(load);
  return tensor;
}

absl::StatusOr<SharedTensor> HostTensor::Load(const SharedTensor& tensor) {
  return tensor->load_ ? tensor->load_() : tensor;
}

std::span<std::byte> HostTensor::bytes() {
  if (borrowed_ != nullptr) {
    bytes_.assign(borrowed_.get(), borrowed_.get() + info_.span_bytes());
    borrowed_ = nullptr;
    load_ = nullptr;
  }
  return bytes_;
}

std::span<const std::byte> HostTensor::bytes() const {
  if (borrowed_ == nullptr) return bytes_;
  return {borrowed_.get(), static_cast<size_t>(info_.span_bytes())};
}

double HostTensor::Get(int64_t index) const {
  double value = 0;
  GetRun(index, 1, {&value, 1});
  return value;
}

void HostTensor::Set(int64_t index, double value) {
  WithFormat(dtype(), [&]<typename Format>(Format) {
    const typename Format::Stored stored = Format::Encode(value);
    std::memcpy(&bytes()[index * sizeof(stored)], &stored, sizeof(stored));
  });
}

void HostTensor::GetRun(int64_t first, int64_t step, std::span<double> values) const {
  WithFormat(dtype(), [&]<typename Format>(Format) {
    const std::byte* data = borrowed_ != nullptr ? borrowed_.get() : bytes_.data();
    int64_t index = first;
    for (double& value : values) {
      typename Format::Stored stored;
      std::memcpy(&stored, data + index * sizeof(stored), sizeof(stored));
      value = Format::Decode(stored);
      index += step;
    }
  });
}

}  // namespace tessera
