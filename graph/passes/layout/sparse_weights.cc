#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <vector>

#include "core/math.h"
#include "core/ops/convolution.h"
#include "core/status.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

constexpr int64_t kTaps = 9;
// A threshold on the ratio of a filter's least weight to its greatest, on average. Normally
// distributed weights give 0.07. At about 0.003, Winograd's accuracy guard starts to reject
// results.
constexpr double kDenseRatio = 0.01;

// The average is over a sample of the output channels.
constexpr int64_t kSampledOutputs = 32;

bool IsSparse(const HostTensor& weights, Layout layout) {
  const TensorInfo& info = weights.info();
  const int channel_axis = ChannelAxis(layout, info.rank());
  const int64_t tap_stride = info.stride(FirstSpatialAxis(layout) + 1);
  double all_least = 0;
  double all_greatest = 0;
  std::vector<double> filter(kTaps * info.dim(channel_axis));
  for (int64_t output = 0; output < info.dim(0); output += CeilDiv(info.dim(0), kSampledOutputs)) {
    weights.GetRun(output * std::ssize(filter), 1, filter);
    for (int64_t channel = 0; channel < info.dim(channel_axis); ++channel) {
      double least = std::numeric_limits<double>::infinity();
      double greatest = 0;
      for (int64_t tap = 0; tap < kTaps; ++tap) {
        const double size =
            std::abs(filter[tap * tap_stride + channel * info.stride(channel_axis)]);
        least = std::min(least, size);
        greatest = std::max(greatest, size);
      }
      all_least += least;
      all_greatest += greatest;
    }
  }
  return all_least < kDenseRatio * all_greatest;
}

absl::StatusOr<bool> MarkIfSparse(Rewriter& rewriter, const Node& node) {
  Conv2d marked = *node.op.As<Conv2d>();
  const SharedTensor& weights = rewriter.value(node.inputs.at("weights")).constant;
  const int rows = FirstSpatialAxis(marked.layout);
  if (weights == nullptr || weights->dtype() != DataType::kF32 || weights->shape()[rows] != 3 ||
      weights->shape()[rows + 1] != 3)
    return false;
  // The finding is a tensor for yes, and none for no.
  const auto find = [&]() -> absl::StatusOr<ConstantCache::Finding> {
    TESSERA_ASSIGN_OR_RETURN(const SharedTensor data, HostTensor::Load(weights));
    return ConstantCache::Finding(IsSparse(*data, marked.layout) ? 1 : 0,
                                  std::make_shared<HostTensor>(DataType::kBool, Dims()));
  };
  TESSERA_ASSIGN_OR_RETURN(
      const ConstantCache::Finding sparse,
      rewriter.constants().Remember(absl::StrCat("sparse ", rows), {&weights, 1}, find));
  if (sparse.empty()) return false;
  marked.sparse_weights = true;
  return rewriter.TryReplace(node, node.name, marked, node.inputs);
}

}  // namespace

absl::Status MarkSparseWeights(Rewriter& rewriter) { return rewriter.Apply<Conv2d>(&MarkIfSparse); }

}  // namespace tessera::graph
