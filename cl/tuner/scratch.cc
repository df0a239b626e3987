#include "cl/tuner/scratch.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "core/host_tensor.h"
#include "core/ops/detection.h"
#include "core/ops/indexing.h"
#include "core/status.h"

namespace tessera {
namespace {

// One block of values is repeated, which fills gigabytes at the speed of a copy. Its length is a
// large prime so that rows and tiles all differ.
constexpr int64_t kPeriod = 65521;
// So that the host needs no copy of a whole tensor.
constexpr int64_t kPeriodsInAPiece = 256;

// Wide integers are biases and sums. Larger ones would saturate every requantized output.
constexpr int64_t kIntegerLimit = 4096;

// An index below this is in range on each axis that `indices` names.
std::optional<int64_t> IndexLimit(const Problem& problem) {
  if (problem.Find("indices") == nullptr || problem.Find("src") == nullptr) return std::nullopt;
  const Operator& op = problem.op();
  const TensorInfo& src = problem.tensor("src");
  const auto along = [&](int64_t axis) { return src.dim(static_cast<int>(axis)); };
  const auto least = [&](int64_t first) {
    return std::ranges::min(std::span(src.shape).subspan(first, problem.tensor("indices").dim(-1)));
  };
  if (const auto* gather = op.As<Gather>()) return along(gather->axis);
  if (const auto* gather = op.As<GatherElements>()) return along(gather->axis);
  if (const auto* scatter = op.As<ScatterElements>()) return along(scatter->axis);
  if (const auto* gather = op.As<GatherNd>()) return least(gather->batch_axes);
  return op.As<ScatterNd>() != nullptr ? least(0) : problem.tensor("dst").elements();
}

double RandomValue(DataType type, ScratchData data, std::optional<int64_t> limit,
                   std::mt19937& random) {
  const auto between = [&](int64_t low, int64_t high) {
    return static_cast<double>(std::uniform_int_distribution<int64_t>(low, high)(random));
  };
  if (limit.has_value())
    return between(0, std::clamp<int64_t>(*limit - 1, 0, MaxOf(DataType::kS32)));
  if (IsFloat(type)) {
    return data == ScratchData::kExact ? between(-1, 1)
                                       : std::uniform_real_distribution<double>(-1, 1)(random);
  }
  if (type == DataType::kBool) return between(0, 1);
  const double value = SizeOf(type) == 1
                           ? between(MinOf(type), MaxOf(type))
                           : between(IsSigned(type) ? -kIntegerLimit : 0, kIntegerLimit);
  // It may be a divisor, and a fault is slower than a result.
  return value == 0 ? 1 : value;
}

// The shorter side of the images, in the units of `rois`.
double SideOfImages(const Problem& problem) {
  const auto side = [&](const auto& op) {
    const TensorInfo& src = problem.tensor("src");
    const int first = FirstSpatialAxis(op.layout);
    return static_cast<double>(std::min(src.dim(first), src.dim(first + 1))) / op.spatial_scale;
  };
  if (const auto* op = problem.op().As<RoiAlign>()) return side(*op);
  if (const auto* op = problem.op().As<RoiPool>()) return side(*op);
  return 1;
}

// Gives a slot's elements by their position. Indices and regions lie inside their tensors, or the
// kernels would have little to do.
using Values = std::function<double(int64_t)>;

Values ValuesOf(const Problem& problem, const std::string& slot, ScratchData data,
                std::mt19937& random) {
  const DataType type = problem.tensor(slot).dtype;
  if (slot == "rois" && IsFloat(type) && data == ScratchData::kRandom) {
    return [&random, half = SideOfImages(problem) / 2](int64_t i) {
      return half * (std::uniform_real_distribution<double>()(random) + (i % 4 < 2 ? 0 : 1));
    };
  }
  std::optional<int64_t> limit;
  if (slot == "indices") limit = IndexLimit(problem);
  if (slot == "images" && problem.Find("rois") != nullptr && problem.Find("src") != nullptr)
    limit = problem.tensor("src").dim(0);
  return [=, &random](int64_t) { return RandomValue(type, data, limit, random); };
}

absl::Status Fill(const Tensor& tensor, const Values& values) {
  const DataType type = tensor.info().dtype;
  const bool image = IsImage2d(tensor.info().storage);
  // A buffer is filled as plain memory, because elements that share an address cannot be uploaded.
  const int64_t elements = image ? tensor.info().elements() : tensor.info().span();
  HostTensor block(type, {std::min(elements, kPeriod)});
  for (int64_t i = 0; i < block.elements(); ++i) block.Set(i, values(i));

  const int64_t piece = image ? elements : std::min(elements, kPeriod * kPeriodsInAPiece);
  std::vector<std::byte> bytes;
  const size_t size = piece * SizeOf(type);
  bytes.reserve(size);
  while (bytes.size() < size) {
    const std::span part = block.bytes().first(std::min(block.bytes().size(), size - bytes.size()));
    bytes.insert(bytes.end(), part.begin(), part.end());
  }
  if (image) return tensor.UploadBytes(bytes);
  for (int64_t first = 0; first < elements; first += piece) {
    TensorInfo info(type, {std::min(piece, elements - first)});
    info.offset = first;
    TESSERA_ASSIGN_OR_RETURN(const Tensor view, tensor.View(info));
    TESSERA_RETURN_IF_ERROR(
        view.UploadBytes(std::span(bytes).first(info.elements() * SizeOf(type))));
  }
  return absl::OkStatus();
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
    if (slot.role != Slot::Role::kOutput)
      TESSERA_RETURN_IF_ERROR(Fill(tensor, ValuesOf(problem, slot.name, data, random)));
    tensors.emplace(slot.name, tensor);
  }
  return tensors;
}

}  // namespace tessera
