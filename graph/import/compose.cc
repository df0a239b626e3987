#include "graph/import/compose.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "core/math.h"
#include "core/ops/movement.h"
#include "core/text.h"

namespace tessera::graph {

Dims AxesBetween(int first, int end) {
  Dims axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

int64_t ElementsBetween(const Dims& shape, int first, int end) {
  return SaturatingProduct(std::span(shape).subspan(first, end - first));
}

ValueId CheckedIndices(GraphBuilder& builder, ValueId src, ValueId indices, int64_t first_axis,
                       int64_t axes) {
  const Dims shape = builder.Info(src).shape;
  const int first = builder.Axis(first_axis, static_cast<int>(shape.size()));
  const std::shared_ptr<const HostTensor> known = builder.ConstantData(indices);
  if (!builder.ok() || !known || first + axes > std::ssize(shape)) return indices;
  for (int64_t i = 0, count = known->elements(); i < count && builder.ok(); ++i) {
    const auto length = static_cast<double>(shape[first + i % axes]);
    if (const double index = known->Get(i); index < -length || index >= length) {
      builder.Fail(InvalidArgument("index ", FormatDouble(index), " is outside axis ",
                                   first + i % axes, " of ", FormatDims(shape)));
    }
  }
  return indices;
}

ValueId Iota(GraphBuilder& builder, DataType type, const Dims& shape, double first, double step) {
  return builder.Apply(Sequence{.shape = shape, .value = first, .step = step}, {}, OfType(type));
}

ValueId ScalarLike(GraphBuilder& builder, ValueId like, double value) {
  return builder.Scalar(builder.Info(like).dtype, value);
}

ValueId ApplyUnary(GraphBuilder& builder, Unary::Function function, ValueId src) {
  return builder.Apply(Unary{.function = function}, {{"src", src}});
}

ValueId Scaled(GraphBuilder& builder, ValueId src, float factor) {
  return builder.Apply(Unary{.function = Unary::Function::kLinear, .alpha = factor},
                       {{"src", src}});
}

ValueId Equals(GraphBuilder& builder, ValueId a, ValueId b) {
  return builder.Apply(Relation{}, {{"a", a}, {"b", b}}, OfType(DataType::kBool));
}

ValueId Selected(GraphBuilder& builder, ValueId condition, ValueId a, ValueId b) {
  return builder.Apply(Where{}, {{"condition", condition}, {"a", a}, {"b", b}}, builder.Info(a));
}

ValueId Reduced(GraphBuilder& builder, Reduce::Function function, ValueId src, const Dims& axes,
                bool keep_axes) {
  return builder.Apply(Reduce{.function = function, .axes = axes, .keep_axes = keep_axes},
                       {{"src", src}});
}

ValueId Sliced(GraphBuilder& builder, ValueId src, int64_t axis, int64_t start, int64_t end) {
  return builder.Apply(Slice{.starts = {start}, .ends = {end}, .axes = {axis}}, {{"src", src}});
}

}  // namespace tessera::graph
