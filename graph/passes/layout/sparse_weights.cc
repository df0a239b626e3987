#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "core/ops/convolution.h"
#include "graph/passes/passes.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph {
namespace {

constexpr int64_t kTaps = 9;
// A threshold on the ratio of a filter's least weight to its greatest, on average. Normally
// distributed weights give 0.07. At about 0.003, Winograd's accuracy guard starts to reject
// results.
constexpr double kDenseRatio = 0.01;

bool IsSparse(const HostTensor& weights) {
  const int64_t channels = weights.shape()[3];
  double all_least = 0;
  double all_greatest = 0;
  std::vector<double> filter(kTaps * channels);
  for (int64_t first = 0; first < weights.elements(); first += std::ssize(filter)) {
    weights.GetRun(first, 1, filter);
    for (int64_t channel = 0; channel < channels; ++channel) {
      double least = std::numeric_limits<double>::infinity();
      double greatest = 0;
      for (int64_t tap = 0; tap < kTaps; ++tap) {
        const double size = std::abs(filter[tap * channels + channel]);
        least = std::min(least, size);
        greatest = std::max(greatest, size);
      }
      all_least += least;
      all_greatest += greatest;
    }
  }
  return all_least < kDenseRatio * all_greatest;
}

bool MarkIfSparse(Rewriter& rewriter, const Node& node) {
  const Conv2d* original = node.op.As<Conv2d>();
  if (original == nullptr || original->layout != Layout::kChannelsLast) return false;
  const HostTensor* weights = rewriter.from().value(node.inputs.at("weights")).constant.get();
  if (weights == nullptr || weights->dtype() != DataType::kF32 || weights->shape()[1] != 3 ||
      weights->shape()[2] != 3 || !IsSparse(*weights))
    return false;
  Conv2d marked = *original;
  marked.sparse_weights = true;
  return rewriter.TryReplace(node, node.name, marked, rewriter.Mapped(node.inputs));
}

}  // namespace

absl::StatusOr<Graph> MarkSparseWeights(const Graph& graph) {
  return Rewriter::Apply(graph, &MarkIfSparse);
}

}  // namespace tessera::graph
