// Shorthands on a GraphBuilder, for composing one operator of a model from several of Tessera's.

#ifndef TESSERA_GRAPH_IMPORT_COMPOSE_H_
#define TESSERA_GRAPH_IMPORT_COMPOSE_H_

#include <cstdint>

#include "core/ops/elementwise.h"
#include "core/ops/reduction.h"
#include "graph/import/builder.h"

namespace tessera::graph {

Dims AxesBetween(int first, int end);
int64_t ElementsBetween(const Dims& shape, int first, int end);

// Returns `indices`, after a bounds check if they are constant. They index `axes` consecutive axes
// of src in turn, from `first_axis` on.
ValueId CheckedIndices(GraphBuilder& builder, ValueId src, ValueId indices, int64_t first_axis,
                       int64_t axes = 1);

// For the `dst` of GraphBuilder::Apply, which reads only the type and quantization.
inline TensorInfo OfType(DataType type) { return {type, {}}; }
// A tensor of first, first + step, ... in row-major order.
ValueId Iota(GraphBuilder& builder, DataType type, const Dims& shape, double first, double step);
ValueId ScalarLike(GraphBuilder& builder, ValueId like, double value);
ValueId ApplyUnary(GraphBuilder& builder, Unary::Function function, ValueId src);
ValueId Scaled(GraphBuilder& builder, ValueId src, float factor);
ValueId Equals(GraphBuilder& builder, ValueId a, ValueId b);
ValueId Selected(GraphBuilder& builder, ValueId condition, ValueId a, ValueId b);
// Over all axes if none is given.
ValueId Reduced(GraphBuilder& builder, Reduce::Function function, ValueId src,
                const Dims& axes = {}, bool keep_axes = false);
ValueId Sliced(GraphBuilder& builder, ValueId src, int64_t axis, int64_t start, int64_t end);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_IMPORT_COMPOSE_H_
