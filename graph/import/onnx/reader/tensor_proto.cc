#include "graph/import/onnx/reader/tensor_proto.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <fstream>
#include <optional>
#include <string>
#include <system_error>

#include "absl/strings/match.h"
#include "core/math.h"
#include "core/status.h"
#include "core/text.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl.h"
#include "graph/import/onnx/reader/model.h"

namespace tessera::graph::onnx {
namespace {

namespace fs = std::filesystem;
using ::onnx::TensorProto;
using enum DataType;

static_assert(std::endian::native == std::endian::little, "ONNX's raw data is little-endian");

constexpr int64_t kElementLimit = int64_t{1} << 48;

struct ElementType {
  absl::string_view name;
  std::optional<DataType> dtype;
};

// By code. The later ones are newer than the schema that the build uses.
constexpr auto kElementTypes = std::to_array<ElementType>({
    {"undefined"},       {"float", kF32},  {"uint8", kU8},     {"int8", kS8},
    {"uint16", kU16},    {"int16", kS16},  {"int32", kS32},    {"int64", kS64},
    {"string"},          {"bool", kBool},  {"float16", kF16},  {"double", kF64},
    {"uint32", kU32},    {"uint64", kU64}, {"complex64"},      {"complex128"},
    {"bfloat16", kBF16}, {"float8e4m3fn"}, {"float8e4m3fnuz"}, {"float8e5m2"},
    {"float8e5m2fnuz"},  {"uint4"},        {"int4"},           {"float4e2m1"},
    {"float8e8m0"},      {"uint2"},        {"int2"},           {"float6e2m3"},
    {"float6e3m2"},
});

absl::Status CheckLength(int64_t found, int64_t needed, absl::string_view unit, const Dims& shape) {
  if (found == needed) return absl::OkStatus();
  return InvalidArgument("its data has ", found, " ", unit, ", but shape ", FormatDims(shape),
                         " needs ", needed);
}

// A field holds each element in its low bytes.
template <typename Field>
absl::StatusOr<HostTensor> FromField(const Field& field, const TensorInfo& info) {
  TESSERA_RETURN_IF_ERROR(CheckLength(field.size(), info.elements(), "elements", info.shape));
  HostTensor tensor(info.dtype, info.shape);
  const size_t size = SizeOf(info.dtype);
  for (int i = 0; i < field.size(); ++i) std::memcpy(&tensor.bytes()[i * size], &field[i], size);
  return tensor;
}

absl::StatusOr<fs::path> ExternalPath(const std::string& location, const fs::path& file) {
  const auto outside = [&] {
    return InvalidArgument("its external data ", Quote(location),
                           " lies outside the model's folder");
  };
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.empty() || location.find('\0') != std::string::npos)
    return InvalidArgument("its external data has no valid location");
  if (relative.is_absolute() || *relative.begin() == "..") return outside();

  std::error_code error;
  const fs::path folder = fs::canonical(file.has_parent_path() ? file.parent_path() : ".", error);
  fs::path path = error ? fs::path() : fs::canonical(folder / relative, error);
  if (error) return InvalidArgument("its external data ", Quote(location), ": ", error.message());
  const auto within = [&](const fs::path& top) {
    return std::ranges::mismatch(top, path).in1 == top.end();
  };
  if (within(folder)) return path;
  // Download caches keep a model and its data in one folder, and link to both from another.
  const fs::path model = fs::canonical(file, error);
  if (error || !within(model.parent_path())) return outside();
  return path;
}

absl::StatusOr<HostTensor> FromBytes(std::span<const std::byte> bytes, const TensorInfo& info) {
  TESSERA_RETURN_IF_ERROR(CheckLength(std::ssize(bytes), info.span_bytes(), "bytes", info.shape));
  HostTensor tensor(info.dtype, info.shape);
  std::ranges::copy(bytes, tensor.bytes().begin());
  return tensor;
}

// Any byte but 0 is true in a file, and must be 1 in a tensor.
void NormalizeFlags(HostTensor& tensor) {
  constexpr std::byte kTrue{1};
  if (std::ranges::all_of(std::as_const(tensor).bytes(), [](std::byte b) { return b <= kTrue; }))
    return;
  for (std::byte& flag : tensor.bytes()) flag = std::min(flag, kTrue);
}

absl::Status Malformed(absl::string_view kind) {
  return InvalidArgument("it is not an ONNX ", kind, ", or it is cut short");
}

absl::Status ParseStream(const fs::path& path, absl::string_view kind,
                         google::protobuf::MessageLite& message) {
  std::error_code error;
  if (fs::is_directory(path, error)) return InvalidArgument("it is a folder, not an ONNX ", kind);
  std::ifstream stream(path, std::ios::binary);
  if (!stream)
    return absl::NotFoundError(absl::StrCat("cannot open it", error ? ": " + error.message() : ""));
  google::protobuf::io::IstreamInputStream bytes(&stream);
  google::protobuf::io::CodedInputStream fields(&bytes);
  fields.SetRecursionLimit(kDeepestMessage);
  const bool parsed = message.ParseFromCodedStream(&fields) && fields.ConsumedEntireMessage();
  return parsed && stream.eof() ? absl::OkStatus() : Malformed(kind);
}

}  // namespace

absl::StatusOr<DataType> DataTypeOf(int64_t code) {
  if (code <= 0 || code >= std::ssize(kElementTypes))
    return InvalidArgument(code, " is not an element type");
  const ElementType& type = kElementTypes[code];
  if (!type.dtype) return Unimplemented("the type ", type.name, " is not supported");
  return *type.dtype;
}

absl::StatusOr<DataType> DataTypeNamed(const std::string& name) {
  for (int64_t code = 1; code < std::ssize(kElementTypes); ++code) {
    if (absl::EqualsIgnoreCase(name, kElementTypes[code].name)) return DataTypeOf(code);
  }
  return InvalidArgument(Quote(name), " is not an element type");
}

absl::Status CheckShape(const Dims& shape) {
  if (std::ssize(shape) > kMaxRank)
    return Unimplemented("rank ", shape.size(), " is above the limit of ", kMaxRank);
  int64_t elements = 1;
  for (const int64_t size : shape) {
    if (size < 0) return InvalidArgument("shape ", FormatDims(shape), " has a negative dimension");
    elements = SaturatingMultiply(elements, std::max<int64_t>(size, 1));
  }
  if (elements >= kElementLimit)
    return InvalidArgument("shape ", FormatDims(shape), " is too large");
  return absl::OkStatus();
}

TensorReader::~TensorReader() {
  if (mapping_ != nullptr) mapping_->Evict(bytes_);
  for (const auto& [path, mapping] : data_mappings_) {
    if (mapping != nullptr) mapping->Evict(mapping->bytes());
  }
}

absl::Status TensorReader::Parse(::onnx::ModelProto& model) {
  if (file_) {
    mapping_ = MappedFile::Open(*file_);
    if (mapping_ == nullptr) return ParseStream(*file_, "model", model);
    bytes_ = mapping_->bytes();
  }
  if (SubgraphsNestTooDeep(bytes_))
    return Unimplemented("subgraphs nest past the limit of ", kMaxSubgraphDepth);
  return ParseAroundPayloads(bytes_, model, payloads_) ? absl::OkStatus() : Malformed("model");
}

absl::Status TensorReader::Parse(TensorProto& tensor) {
  return ParseStream(file_.value_or(""), "tensor", tensor);
}

absl::StatusOr<HostTensor> TensorReader::FromExternal(const TensorProto& proto,
                                                      const TensorInfo& info) {
  std::string location;
  int64_t offset = 0;
  int64_t length = info.span_bytes();
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    const absl::StatusOr<int64_t> number = ParseInt64(entry.value());
    TESSERA_RETURN_IF_ERROR(WithContext("its external data's " + entry.key(), number.status()));
    (entry.key() == "offset" ? offset : length) = *number;
  }
  if (length == 0) length = info.span_bytes();  // Some writers give 0 for a length left unstated.
  TESSERA_RETURN_IF_ERROR(CheckLength(length, info.span_bytes(), "bytes", info.shape));
  if (length == 0) return HostTensor(info.dtype, info.shape);
  if (!file_) {
    return InvalidArgument("its data is in the external file ", Quote(location),
                           ", which a model in memory cannot have; load the model from its path");
  }
  TESSERA_ASSIGN_OR_RETURN(const fs::path path, ExternalPath(location, *file_));
  data_files_.insert(fs::path(*file_).replace_filename(location));
  std::error_code error;
  const auto size = static_cast<int64_t>(fs::file_size(path, error));
  if (error) return InvalidArgument("its external data ", Quote(location), " is not a file");
  if (offset < 0 || SaturatingAdd(offset, length) > size) {
    return InvalidArgument("its ", length, " bytes at offset ", offset, " do not lie within the ",
                           size, " bytes of ", Quote(location));
  }
  if (length >= kLeastBorrowedBytes) {
    std::shared_ptr<const MappedFile>& mapping = data_mappings_[path];
    if (mapping == nullptr) mapping = MappedFile::Open(path);
    if (mapping != nullptr && offset + length <= std::ssize(mapping->bytes()))
      return mapping->Lend(info, mapping->bytes().subspan(offset, length));
  }
  HostTensor tensor(info.dtype, info.shape);
  std::ifstream stream(path, std::ios::binary);
  if (!stream.seekg(offset).read(reinterpret_cast<char*>(tensor.bytes().data()), length)) {
    return InvalidArgument("its external data ", Quote(location), " cannot be read");
  }
  return tensor;
}

absl::StatusOr<HostTensor> TensorReader::FromPayload(const Payload& payload,
                                                     const TensorInfo& info) const {
  if (payload.field != TensorProto::kRawDataFieldNumber &&
      info.dtype != (payload.field == TensorProto::kFloatDataFieldNumber ? kF32 : kF64))
    return InvalidArgument("its data is not in a field for ", NameOf(info.dtype));
  // A copy of a small model costs little, and leaves its file free to be written again.
  constexpr size_t kMostCopiedBytes = 4 << 20;
  if (mapping_ == nullptr || bytes_.size() <= kMostCopiedBytes)
    return FromBytes(payload.bytes, info);
  TESSERA_RETURN_IF_ERROR(
      CheckLength(std::ssize(payload.bytes), info.span_bytes(), "bytes", info.shape));
  return mapping_->Lend(info, payload.bytes);
}

// Each source checks its length before it allocates, so a small file cannot ask for much memory.
absl::StatusOr<HostTensor> TensorReader::FromData(const TensorProto& proto,
                                                  const TensorInfo& info) {
  if (proto.data_location() == TensorProto::EXTERNAL) return FromExternal(proto, info);
  if (proto.has_raw_data()) return FromBytes(std::as_bytes(std::span(proto.raw_data())), info);
  if (const auto payload = payloads_.find(&proto); payload != payloads_.end())
    return FromPayload(payload->second, info);
  if (info.dtype == kF32) return FromField(proto.float_data(), info);
  if (info.dtype == kF64) return FromField(proto.double_data(), info);
  if (info.dtype == kS64) return FromField(proto.int64_data(), info);
  if (info.dtype == kU32 || info.dtype == kU64) return FromField(proto.uint64_data(), info);
  return FromField(proto.int32_data(), info);
}

absl::StatusOr<HostTensor> TensorReader::Read(const TensorProto& proto) {
  TESSERA_ASSIGN_OR_RETURN(const DataType dtype, DataTypeOf(proto.data_type()));
  if (proto.has_segment()) return Unimplemented("a tensor in segments is not supported");
  const Dims shape(proto.dims().begin(), proto.dims().end());
  TESSERA_RETURN_IF_ERROR(CheckShape(shape));
  TESSERA_ASSIGN_OR_RETURN(HostTensor tensor, FromData(proto, TensorInfo(dtype, shape)));
  if (dtype == kBool) NormalizeFlags(tensor);
  return tensor;
}

absl::StatusOr<HostTensor> TensorReader::Read(const ::onnx::SparseTensorProto& proto) {
  const Dims shape(proto.dims().begin(), proto.dims().end());
  TESSERA_RETURN_IF_ERROR(CheckShape(shape));
  TESSERA_ASSIGN_OR_RETURN(const HostTensor values, Read(proto.values()));
  const int64_t bytes = TensorInfo(values.dtype(), shape).span_bytes();
  if (bytes > sparse_budget_)
    return Unimplemented("sparse tensors that fill over ", kMostSparseBytes >> 30,
                         " GiB in all are not supported");
  sparse_budget_ -= bytes;
  HostTensor dense(values.dtype(), shape);
  const int64_t count = values.elements();
  if (count == 0) return dense;
  TESSERA_ASSIGN_OR_RETURN(const HostTensor indices, Read(proto.indices()));
  // Each value has a row-major index, or a coordinate for each axis.
  const bool linear = indices.shape() == Dims{count};
  if (!IsInteger(indices.dtype()) ||
      (!linear && indices.shape() != Dims{count, std::ssize(shape)})) {
    return InvalidArgument("its indices are ", NameOf(indices.dtype()), " ",
                           FormatDims(indices.shape()), ", which cannot place ", count,
                           " values in ", FormatDims(shape));
  }
  const Dims limits = linear ? Dims{dense.elements()} : shape;
  const size_t size = SizeOf(values.dtype());
  for (int64_t i = 0, next = 0; i < count; ++i) {
    int64_t place = 0;
    for (const int64_t limit : limits) {
      const double index = indices.Get(next++);
      if (index < 0 || index >= static_cast<double>(limit))
        return InvalidArgument("its index ", FormatDouble(index), " is outside ",
                               FormatDims(shape));
      place = place * limit + static_cast<int64_t>(index);
    }
    std::memcpy(&dense.bytes()[place * size], &values.bytes()[i * size], size);
  }
  return dense;
}

absl::StatusOr<HostTensor> ReadTensor(const std::string& path) {
  TensorProto proto;
  TensorReader reader(path);
  TESSERA_RETURN_IF_ERROR(WithContext(path, reader.Parse(proto)));
  absl::StatusOr<HostTensor> tensor = reader.Read(proto);
  TESSERA_RETURN_IF_ERROR(WithContext(path, tensor.status()));
  // The caller's tensor must not depend on the file.
  if (tensor->has_loader()) return FromBytes(std::as_const(*tensor).bytes(), tensor->info());
  return tensor;
}

absl::StatusOr<std::string> ReadTensorName(const std::string& path) {
  TensorProto proto;
  TESSERA_RETURN_IF_ERROR(WithContext(path, TensorReader(path).Parse(proto)));
  return proto.name();
}

int CodeOf(DataType type) {
  return static_cast<int>(
      std::ranges::find(kElementTypes, std::optional(type), &ElementType::dtype) -
      kElementTypes.begin());
}

TensorProto ToProto(const std::string& name, const HostTensor& tensor) {
  TensorProto proto;
  proto.set_name(name);
  proto.set_data_type(CodeOf(tensor.dtype()));
  proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  proto.set_raw_data(tensor.bytes().data(), tensor.bytes().size());
  return proto;
}

absl::Status WriteMessage(const std::string& path, const google::protobuf::MessageLite& message) {
  std::ofstream stream(path, std::ios::binary);
  if (message.SerializeToOstream(&stream) && stream.flush()) return absl::OkStatus();
  return InvalidArgument(path, ": cannot write it");
}

absl::Status WriteTensor(const std::string& path, const std::string& name,
                         const HostTensor& tensor) {
  return WriteMessage(path, ToProto(name, tensor));
}

}  // namespace tessera::graph::onnx
