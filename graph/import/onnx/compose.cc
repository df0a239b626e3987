#include "graph/import/onnx/compose.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "absl/strings/escaping.h"
#include "core/math.h"
#include "core/ops/movement.h"
#include "core/text.h"

namespace tessera::graph::onnx {

size_t ChoiceOf(Translation& t, const std::string& attribute,
                const std::vector<std::string>& names) {
  const std::string given = t.Text(attribute, names.front());
  const auto found = std::ranges::find(names, given);
  return SupportsSetting(t, found != names.end(), attribute, "=", absl::CHexEscape(given))
             ? found - names.begin()
             : 0;
}

Dims AxesBetween(int first, int end) {
  Dims axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

int64_t ElementsBetween(const Dims& shape, int first, int end) {
  return SaturatingProduct(std::span(shape).subspan(first, end - first));
}

ValueId TypedInput(Translation& t, size_t index, const std::vector<DataType>& types) {
  const ValueId value = t.Input(index);
  const DataType type = t.Info(value).dtype;
  Supports(t, std::ranges::count(types, type) > 0, NameOf(type), " as input ", index);
  return value;
}

ValueId FloatInput(Translation& t, size_t index) {
  return TypedInput(t, index, {DataType::kF32, DataType::kF16, DataType::kBF16});
}

bool RequireRank(Translation& t, size_t index, int least, int most) {
  const int rank = t.Info(t.Input(index)).rank();
  return Require(t, rank >= least && rank <= most, "input ", index, " has rank ", rank,
                 ", but needs ", rank < least ? "at least " : "at most ",
                 rank < least ? least : most);
}

bool RequireShape(Translation& t, size_t index, const Dims& shape) {
  const Dims given = t.Info(t.Input(index)).shape;
  return Require(t, given == shape, "input ", index, " is ", FormatDims(given), ", but must be ",
                 FormatDims(shape));
}

ValueId CheckedIndices(Translation& t, ValueId src, ValueId indices, int64_t first_axis,
                       int64_t axes) {
  const Dims shape = t.Info(src).shape;
  const int first = t.Axis(first_axis, static_cast<int>(shape.size()));
  const std::shared_ptr<const HostTensor> known = t.Known(indices);
  if (!t.ok() || !known || first + axes > std::ssize(shape)) return indices;
  for (int64_t i = 0, count = known->elements(); i < count && t.ok(); ++i) {
    const auto length = static_cast<double>(shape[first + i % axes]);
    if (const double index = known->Get(i); index < -length || index >= length) {
      t.Fail(InvalidArgument("index ", FormatDouble(index), " is outside axis ", first + i % axes,
                             " of ", FormatDims(shape)));
    }
  }
  return indices;
}

ValueId Counted(Translation& t, DataType type, const Dims& shape, double first, double step) {
  return t.Apply(Sequence{.shape = shape, .value = first, .step = step}, {}, OfType(type));
}

ValueId ScalarLike(Translation& t, ValueId like, double value) {
  return t.Scalar(t.Info(like).dtype, value);
}

ValueId Mapped(Translation& t, Unary::Function function, ValueId src) {
  return t.Apply(Unary{.function = function}, {{"src", src}});
}

ValueId Scaled(Translation& t, ValueId src, float factor) {
  return t.Apply(Unary{.function = Unary::Function::kLinear, .alpha = factor}, {{"src", src}});
}

ValueId Equals(Translation& t, ValueId a, ValueId b) {
  return t.Apply(Relation{}, {{"a", a}, {"b", b}}, OfType(DataType::kBool));
}

ValueId Selected(Translation& t, ValueId condition, ValueId a, ValueId b) {
  return t.Apply(Where{}, {{"condition", condition}, {"a", a}, {"b", b}}, t.Info(a));
}

ValueId Reduced(Translation& t, Reduce::Function function, ValueId src, const Dims& axes,
                bool keep_axes) {
  return t.Apply(Reduce{.function = function, .axes = axes, .keep_axes = keep_axes},
                 {{"src", src}});
}

ValueId Sliced(Translation& t, ValueId src, int64_t axis, int64_t start, int64_t end) {
  return t.Apply(Slice{.starts = {start}, .ends = {end}, .axes = {axis}}, {{"src", src}});
}

}  // namespace tessera::graph::onnx
