#include "cl/tuner/scratch.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "core/host_tensor.h"
#include "core/status.h"

namespace tessera {
namespace {

// One block of values is repeated, which fills gigabytes at the speed of a copy. Its length is a
// large prime so that rows and tiles all differ.
constexpr int64_t kPeriod = 65521;

// Wide integers are biases and sums. Larger ones would saturate every requantized output.
constexpr int64_t kIntegerLimit = 4096;

double RandomValue(DataType type, ScratchData data, std::mt19937& random) {
  const auto between = [&](int64_t low, int64_t high) {
    return static_cast<double>(std::uniform_int_distribution<int64_t>(low, high)(random));
  };
  if (IsFloat(type)) {
    return data == ScratchData::kExact ? between(-1, 1)
                                       : std::uniform_real_distribution<double>(-1, 1)(random);
  }
  if (type == DataType::kBool) return between(0, 1);
  if (SizeOf(type) == 1) return between(MinOf(type), MaxOf(type));
  return between(IsSigned(type) ? -kIntegerLimit : 0, kIntegerLimit);
}

absl::Status Fill(Tensor tensor, ScratchData data, std::mt19937& random) {
  const DataType type = tensor.info().dtype;
  if (!IsImage2d(tensor.info().storage)) {
    // As plain memory, because elements that share an address cannot be uploaded.
    TESSERA_ASSIGN_OR_RETURN(tensor, tensor.View(TensorInfo(type, {tensor.info().span()})));
  }
  const int64_t elements = tensor.info().elements();
  HostTensor block(type, {std::min(elements, kPeriod)});
  for (int64_t i = 0; i < block.elements(); ++i) block.Set(i, RandomValue(type, data, random));

  std::vector<std::byte> bytes;
  const size_t size = elements * SizeOf(type);
  bytes.reserve(size);
  while (bytes.size() < size) {
    const std::span part = block.bytes().first(std::min(block.bytes().size(), size - bytes.size()));
    bytes.insert(bytes.end(), part.begin(), part.end());
  }
  return tensor.UploadBytes(bytes);
}

}  // namespace

absl::StatusOr<Tensors> ScratchTensors(const Context& context, const Problem& problem,
                                       ScratchData data) {
  std::mt19937 random;
  Tensors tensors;
  for (const Slot& slot : problem.op().signature().slots) {
    const TensorInfo* info = problem.Find(slot.name);
    if (info == nullptr) continue;
    TESSERA_ASSIGN_OR_RETURN(const Tensor tensor, Tensor::Allocate(context, *info));
    if (slot.role != Slot::Role::kOutput) TESSERA_RETURN_IF_ERROR(Fill(tensor, data, random));
    tensors.emplace(slot.name, tensor);
  }
  return tensors;
}

}  // namespace tessera
