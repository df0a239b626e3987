// Converts between ONNX's protobuf tensors and host tensors. Only this folder may include it.

#ifndef TESSERA_GRAPH_IMPORT_ONNX_READER_TENSOR_PROTO_H_
#define TESSERA_GRAPH_IMPORT_ONNX_READER_TENSOR_PROTO_H_

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/host_tensor.h"
#include "graph/import/onnx/reader/mapped_file.h"
#include "graph/import/onnx/reader/wire_format.h"
#include "third_party/onnx.pb.h"

namespace tessera::graph::onnx {

// Whether a tensor of any type can have this shape.
absl::Status CheckShape(const Dims& shape);

// A small file must not ask for much memory, so its sparse tensors may fill only so much when they
// are made dense.
inline constexpr int64_t kMostSparseBytes = int64_t{1} << 30;

// Parses one model or tensor, and then reads the tensors in it. A model's large tensors borrow the
// mapped file that they lie in.
class TensorReader {
 public:
  // External data must lie in the folder of `file`, or below it.
  explicit TensorReader(std::filesystem::path file) : file_(std::move(file)) {}
  // For a model in memory. Its tensors are copied, and it can have no external data.
  explicit TensorReader(std::span<const std::byte> bytes) : bytes_(bytes) {}
  TensorReader(const TensorReader&) = delete;
  TensorReader& operator=(const TensorReader&) = delete;
  ~TensorReader();

  absl::Status Parse(::onnx::ModelProto& model);
  absl::Status Parse(::onnx::TensorProto& tensor);

  // `proto` is a part of what was parsed, and not a copy of one.
  absl::StatusOr<HostTensor> Read(const ::onnx::TensorProto& proto);
  // Makes the tensor dense.
  absl::StatusOr<HostTensor> Read(const ::onnx::SparseTensorProto& proto);

  // The paths of the external data that has been read.
  const std::set<std::string>& data_files() const { return data_files_; }

 private:
  absl::StatusOr<HostTensor> FromData(const ::onnx::TensorProto& proto, const TensorInfo& info);
  absl::StatusOr<HostTensor> FromExternal(const ::onnx::TensorProto& proto, const TensorInfo& info);
  absl::StatusOr<HostTensor> FromPayload(const Payload& payload, const TensorInfo& info) const;

  std::optional<std::filesystem::path> file_;
  std::shared_ptr<const MappedFile> mapping_;
  std::span<const std::byte> bytes_;
  Payloads payloads_;
  std::map<std::filesystem::path, std::shared_ptr<const MappedFile>> data_mappings_;
  std::set<std::string> data_files_;
  int64_t sparse_budget_ = kMostSparseBytes;
};

// The TensorProto.DataType.
int CodeOf(DataType type);
::onnx::TensorProto ToProto(const std::string& name, const HostTensor& tensor);
absl::Status WriteMessage(const std::string& path, const google::protobuf::MessageLite& message);

}  // namespace tessera::graph::onnx

#endif  // TESSERA_GRAPH_IMPORT_ONNX_READER_TENSOR_PROTO_H_
