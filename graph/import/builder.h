// What an importer of any model format uses to add nodes to a Graph. One builder serves one node of
// the model, which may become several nodes of the graph.
//
// Errors are sticky, as in XLA's builder, so no call returns a status. The first error is kept, no
// more operators are added, and calls return placeholders such as an f32 scalar:
//
//   GraphBuilder builder(graph, "scaled");
//   const ValueId floats = builder.Cast(x, DataType::kF32);
//   const ValueId half = builder.Scalar(DataType::kF32, 0.5);
//   const ValueId y = builder.Combine(Binary::Function::kMultiply, floats, half);
//   TESSERA_RETURN_IF_ERROR(builder.status());
//
// A placeholder has no axes, so check ok() or the rank before you index a value's shape.

#ifndef TESSERA_GRAPH_IMPORT_BUILDER_H_
#define TESSERA_GRAPH_IMPORT_BUILDER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "core/host_tensor.h"
#include "core/ops/elementwise.h"
#include "core/status.h"
#include "graph/import/folding_graph.h"
#include "graph/ir/graph.h"

namespace tessera::graph {

class GraphBuilder {
 public:
  // The nodes and constants that it adds are all called `name`.
  GraphBuilder(FoldingGraph& graph, std::string name)
      : folding_(graph), graph_(graph.graph()), name_(std::move(name)) {}

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  // Does nothing if `status` is OK, or if there is an error already.
  void Fail(const absl::Status& status) { status_.Update(status); }
  // Checks an axis, which may be negative, and returns it counted from the outermost.
  int Axis(int64_t axis, int rank);
  // Fails if no tensor can have so many axes.
  void CheckRank(int64_t rank);

  TensorInfo Info(ValueId value) const;
  // Null unless the value is a constant already.
  std::shared_ptr<const HostTensor> ConstantData(ValueId value);
  // Evaluates a value that depends on no input of the graph. Null after an error.
  SharedTensor StaticData(ValueId value);

  ValueId Constant(const HostTensor& data);
  ValueId Constant(std::shared_ptr<const HostTensor> data);
  ValueId Scalar(DataType type, double value);
  // The input kRunCounterInput, which the first call adds to the graph.
  ValueId RunCounter();

  // As Graph::Add, but small constants are folded.
  ValueIds Add(const Operator& op, const ValueIds& inputs, const TensorInfos& outputs = {});
  // The same, but returns only "dst". If `dst` is given, it sets that type and quantization.
  ValueId Apply(const Operator& op, const ValueIds& inputs,
                const std::optional<TensorInfo>& dst = {});
  ValueId WithQuantization(ValueId value, const Quantization& quantization);
  ValueId Combine(Binary::Function function, ValueId a, ValueId b);

  // The rest add no node if it would change nothing.
  ValueId Reshaped(ValueId value, const Dims& shape);
  ValueId Permuted(ValueId value, const Dims& axes);
  ValueId Cast(ValueId value, DataType type);
  // As Cast, for a result that was computed in a wider type than the model declares. From f32 to
  // f16, the mixed-precision pass may keep it in f32 if it could overflow.
  ValueId RelaxedCast(ValueId value, DataType type);
  // Broadcasts the value and `shape` against each other.
  ValueId Expanded(ValueId value, const Dims& shape);
  // Takes any number of values, even more than one Concat does.
  ValueId Concatenated(const std::vector<ValueId>& values, int64_t axis);

 protected:
  // Keeps the error of `result`, if it has one. After any error, it returns a placeholder.
  template <typename T>
  T Take(absl::StatusOr<T> result) {
    Fail(result.status());
    if (ok()) return *std::move(result);
    if constexpr (std::is_same_v<T, ValueId>) return Placeholder();
    return T();
  }

  ValueId Placeholder();

 private:
  FoldingGraph& folding_;
  Graph& graph_;
  std::string name_;
  absl::Status status_;
};

// Fails with InvalidArgument unless the model is `valid`. Returns ok().
template <typename... Parts>
bool Require(GraphBuilder& builder, bool valid, const Parts&... otherwise) {
  if (!valid) builder.Fail(InvalidArgument(otherwise...));
  return builder.ok();
}

// Fails with Unimplemented unless Tessera handles what the model asks for. Returns ok().
template <typename... Parts>
bool Supports(GraphBuilder& builder, bool handled, const Parts&... what) {
  if (!handled) builder.Fail(Unimplemented(what..., " is not supported"));
  return builder.ok();
}

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_IMPORT_BUILDER_H_
