#include "graph/passes/recognize/statistics.h"

#include "core/math.h"
#include "core/ops/movement.h"

namespace tessera::graph::pattern {

Pattern Reduced(const std::string& name, Reduce::Function function, const Pattern& src) {
  return Named(name, Of<Reduce>({{"src", src}},
                                [function](const Reduce& op) { return op.function == function; }));
}

Pattern Mean(const std::string& name, const Pattern& src) {
  const Pattern sum = Reduced(name, Reduce::Function::kSum, src);
  return OneOf({Reduced(name, Reduce::Function::kMean, src), Times(sum, Scalar(name + "_factor")),
                Over(sum, Scalar(name + "_divisor"))});
}

Pattern PerRow(const std::string& name, const Pattern& statistic) {
  return Named(name, OneOf({statistic, Of<Reshape>({{"src", statistic}})}));
}

std::optional<Dims> AxesOf(const Match& match, const std::string& name,
                           const std::string& per_row) {
  const Rewriter& rewriter = *match.rewriter;
  const Node& reduction = match.Producer(name);
  const Dims& listed = reduction.op.As<Reduce>()->axes;
  const TensorInfo& rows = rewriter.Info(reduction.inputs.at("src"));
  const TensorInfo& statistic = rewriter.Info(match.At(per_row));
  if (!IsFloat(rows.dtype) || statistic.rank() > rows.rank()) return std::nullopt;
  Dims axes;
  double count = 1;
  for (int axis = 0; axis < rows.rank(); ++axis) {
    const bool reduced = listed.empty() || HasAxis(listed, axis, rows.rank());
    const int from_end = axis - rows.rank();
    const int64_t size = from_end >= -statistic.rank() ? statistic.dim(from_end) : 1;
    if (size != (reduced ? 1 : rows.dim(axis))) return std::nullopt;
    if (!reduced) continue;
    axes.push_back(axis);
    count *= static_cast<double>(rows.dim(axis));
  }
  const auto differs = [&](const char* role, double number) {
    const ValueId* scalar = match.Find(name + role);
    return scalar != nullptr && !IsNear(rewriter.value(*scalar), number);
  };
  if (differs("_factor", 1 / count) || differs("_divisor", count)) return std::nullopt;
  return axes;
}

}  // namespace tessera::graph::pattern
