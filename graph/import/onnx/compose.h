// Short forms for translations that check their node, or that are made of several operators.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_COMPOSE_H_
#define TESSERA_GRAPH_IMPORT_ONNX_COMPOSE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "core/ops/elementwise.h"
#include "core/ops/reduction.h"
#include "core/status.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {

// These three return whether the translation has had no mistake so far.
template <typename... Parts>
bool Require(Translation& t, bool sound, const Parts&... otherwise) {
  if (!sound) t.Fail(InvalidArgument(otherwise...));
  return t.ok();
}
template <typename... Parts>
bool Supports(Translation& t, bool handled, const Parts&... what) {
  if (!handled) t.Fail(Unimplemented(what..., " is not supported"));
  return t.ok();
}
// Where `handled` follows from the node alone, and not from its inputs' shapes, types or data.
template <typename... Parts>
bool SupportsSetting(Translation& t, bool handled, const Parts&... what) {
  if (!handled) t.FailForAnyInputs(Unimplemented(what..., " is not supported"));
  return t.ok();
}

// The position of a text attribute among `names`, of which the first is the default.
size_t ChoiceOf(Translation& t, const std::string& attribute,
                const std::vector<std::string>& names);
Dims AxesBetween(int first, int end);
int64_t ElementsBetween(const Dims& shape, int first, int end);

// Other types are Unimplemented, as ONNX allows many more than the operators have.
ValueId TypedInput(Translation& t, size_t index, const std::vector<DataType>& types);
ValueId FloatInput(Translation& t, size_t index);
bool RequireRank(Translation& t, size_t index, int least, int most = kMaxRank);
bool RequireShape(Translation& t, size_t index, const Dims& shape);
// The indices, which run along `axes` of src in turn. Only constant ones can be checked.
ValueId CheckedIndices(Translation& t, ValueId src, ValueId indices, int64_t first_axis,
                       int64_t axes = 1);

inline TensorInfo OfType(DataType type) { return {type, {}}; }
// first, first + step, ...
ValueId Counted(Translation& t, DataType type, const Dims& shape, double first, double step);
ValueId ScalarLike(Translation& t, ValueId like, double value);
ValueId Mapped(Translation& t, Unary::Function function, ValueId src);
ValueId Scaled(Translation& t, ValueId src, float factor);
ValueId Equals(Translation& t, ValueId a, ValueId b);
ValueId Selected(Translation& t, ValueId condition, ValueId a, ValueId b);
// Over all axes if none is given.
ValueId Reduced(Translation& t, Reduce::Function function, ValueId src, const Dims& axes = {},
                bool keep_axes = false);
ValueId Sliced(Translation& t, ValueId src, int64_t axis, int64_t start, int64_t end);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_COMPOSE_H_
