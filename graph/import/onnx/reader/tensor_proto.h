// Converts between ONNX's protobuf tensors and host tensors. Only this folder may include it.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_READER_TENSOR_PROTO_H_
#define TESSERA_GRAPH_IMPORT_ONNX_READER_TENSOR_PROTO_H_

#include <filesystem>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "core/host_tensor.h"
#include "third_party/onnx.pb.h"

namespace tessera::graph::onnx {

absl::Status ParseFile(const std::filesystem::path& path, absl::string_view kind,
                       google::protobuf::MessageLite& message);

// Whether a tensor of any type can have this shape.
absl::Status CheckShape(const Dims& shape);

// External data must lie in the folder of `file`, which holds the message, or below it.
absl::StatusOr<HostTensor> FromProto(const ::onnx::TensorProto& proto,
                                     const std::filesystem::path& file);
// A small file must not ask for much memory, so its sparse initializers may fill only so much when
// they are made dense. The same goes for its sparse attributes.
inline constexpr int64_t kMostSparseBytes = int64_t{1} << 30;
// Makes the tensor dense, and subtracts its size in bytes from `budget`.
absl::StatusOr<HostTensor> FromSparseProto(const ::onnx::SparseTensorProto& proto,
                                           const std::filesystem::path& file, int64_t& budget);
// Adds the path of its external data, if it has any.
void AddDataFile(const ::onnx::TensorProto& proto, const std::filesystem::path& file,
                 std::set<std::string>& paths);

// The TensorProto.DataType.
int CodeOf(DataType type);
::onnx::TensorProto ToProto(const std::string& name, const HostTensor& tensor);
absl::Status WriteMessage(const std::string& path, const google::protobuf::MessageLite& message);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_READER_TENSOR_PROTO_H_
