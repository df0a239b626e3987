// Reads and writes ONNX files, to and from plain structs. Only this folder sees protobuf.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_READER_MODEL_H_
#define TESSERA_GRAPH_IMPORT_ONNX_READER_MODEL_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "core/host_tensor.h"
#include "graph/ir/port.h"

namespace tessera::graph::onnx {

inline constexpr int64_t kOldestOpset = 1;
inline constexpr int64_t kNewestOpset = 29;

struct Model;
// A branch or a loop's body. Its nodes may also read the values of the graphs around it. Its ports
// give a type and a shape only if they are tensors that declare them.
using Subgraph = std::shared_ptr<const Model>;
// Subgraphs nest no deeper in a model that was read, so code may walk them by recursion.
inline constexpr int kMaxSubgraphDepth = 64;

// In a function's body, until that is inlined: the function's attribute of this name.
struct AttributeReference {
  friend bool operator==(const AttributeReference&, const AttributeReference&) = default;

  std::string name;
};

// An attribute that Tessera cannot represent, such as a tensor of strings, is held as the error
// that says so.
using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>, SharedTensor, Subgraph,
                               AttributeReference, absl::Status>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Node {
  std::string name;
  // Outside the default domain, it has "DOMAIN." before it, and any ":OVERLOAD" after it.
  std::string type;
  std::vector<std::string> inputs;  // An optional one that is left out is "".
  std::vector<std::string> outputs;
  Attributes attributes;
  std::optional<int64_t> opset;  // Of the function that it came from. Otherwise the model's holds.
};

struct Model {
  int64_t opset = 0;
  std::vector<Port> inputs;  // Without those that have an initializer.
  // The inputs that have an initializer, which is their value unless a run gives another.
  std::vector<Port> optional_inputs;
  std::vector<std::string> input_order;  // The names of both kinds, as the file lists them.
  std::vector<Port> outputs;
  std::map<std::string, std::shared_ptr<const HostTensor>, std::less<>> initializers;
  std::vector<Node> nodes;           // In topological order, with functions inlined.
  std::set<std::string> data_files;  // The paths of its external data.
};

// Visits the model, and its subgraphs at any depth.
void ForEachGraph(const Model& model, const std::function<void(const Model&)>& visit);

// Its name, or else that of its first output.
const std::string& LabelOf(const Node& node);
// "Conv node 'label'".
std::string Describe(const Node& node);

// From a TensorProto.DataType.
absl::StatusOr<DataType> DataTypeOf(int64_t code);
// From its name, such as "FLOAT".
absl::StatusOr<DataType> DataTypeNamed(const std::string& name);

// InvalidArgument for a file that is not a valid model. Unimplemented for one that holds what
// Tessera cannot represent, such as strings, sequences or an opset outside the range
// above. `check_nodes` is called as soon as the nodes are read, so its error comes before any about
// weights, inputs or outputs.
using NodeCheck = std::function<absl::Status(const Model&)>;
absl::StatusOr<Model> ReadModel(const std::string& path, const NodeCheck& check_nodes = nullptr);
// ReadModel's large tensors borrow the mapped file. This copies them, so `bytes` need not outlive
// the call. It refuses external data.
absl::StatusOr<Model> ReadModelBytes(std::span<const std::byte> bytes,
                                     const NodeCheck& check_nodes = nullptr);

// For a model that was built in memory: its nodes are of the default domain, and their attributes
// are numbers, strings, lists of integers or subgraphs.
absl::Status WriteModel(const std::string& path, const Model& model);
absl::StatusOr<std::string> SerializeModel(const Model& model);

// A TensorProto file.
absl::StatusOr<HostTensor> ReadTensor(const std::string& path);
absl::StatusOr<std::string> ReadTensorName(const std::string& path);
absl::Status WriteTensor(const std::string& path, const std::string& name,
                         const HostTensor& tensor);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_READER_MODEL_H_
