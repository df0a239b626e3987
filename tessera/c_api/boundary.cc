#include "tessera/c_api/boundary.h"

#include <algorithm>
#include <array>
#include <exception>
#include <new>
#include <span>
#include <utility>

#include "core/text.h"

// NOLINTBEGIN(readability-identifier-naming)
struct tessera_error {
  int32_t code;
  const char* message;
  std::string text;  // Holds the message, unless that is a literal.
};

struct tessera_outputs {
  tessera::HostTensors tensors;
  std::vector<tessera_host_tensor> views;
};
// NOLINTEND(readability-identifier-naming)

namespace tessera::c_api {
namespace {

// This error is static, since reporting it must not allocate.
const tessera_error kOutOfMemory = {TESSERA_RESOURCE_EXHAUSTED, "the host ran out of memory"};

// C's numbers are fixed for good, whatever becomes of the enums.
constexpr std::array<std::pair<int32_t, DataType>, 13> kDataTypes = {{
    {TESSERA_BOOL, DataType::kBool},
    {TESSERA_U8, DataType::kU8},
    {TESSERA_S8, DataType::kS8},
    {TESSERA_U16, DataType::kU16},
    {TESSERA_S16, DataType::kS16},
    {TESSERA_U32, DataType::kU32},
    {TESSERA_S32, DataType::kS32},
    {TESSERA_U64, DataType::kU64},
    {TESSERA_S64, DataType::kS64},
    {TESSERA_F16, DataType::kF16},
    {TESSERA_BF16, DataType::kBF16},
    {TESSERA_F32, DataType::kF32},
    {TESSERA_F64, DataType::kF64},
}};
constexpr std::array<std::pair<int32_t, Storage>, 4> kStorages = {{
    {TESSERA_BUFFER, Storage::kBuffer},
    {TESSERA_IMAGE2D, Storage::kImage2d},
    {TESSERA_IMAGE1D, Storage::kImage1d},
    {TESSERA_IMAGE2D_BUFFER, Storage::kImage2dOverBuffer},
}};

template <typename Enum, size_t kCount>
int32_t NumberOf(const std::array<std::pair<int32_t, Enum>, kCount>& table, Enum value) {
  return std::ranges::find(table, value, &std::pair<int32_t, Enum>::second)->first;
}

template <typename Enum, size_t kCount>
absl::StatusOr<Enum> EnumOf(const std::array<std::pair<int32_t, Enum>, kCount>& table,
                            absl::string_view field, int32_t number) {
  for (const auto& [known, value] : table) {
    if (known == number) return value;
  }
  return InvalidArgument(field, " is ", number, ", which is none of its constants in c_api.h");
}

absl::Status StatusOf(absl::FunctionRef<absl::Status()> body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& exception) {
    return absl::InternalError(absl::StrCat("an exception was thrown: ", exception.what()));
  } catch (...) {
    return absl::InternalError("an exception of an unknown type was thrown");
  }
}

absl::StatusOr<HostTensor> Borrow(const tessera_host_tensor& input) {
  TESSERA_ASSIGN_OR_RETURN(const TensorInfo info,
                           FromC({.dtype = input.dtype, .rank = input.rank, .shape = input.shape}));
  if (std::cmp_not_equal(input.bytes, info.span_bytes())) {
    return InvalidArgument(input.bytes, " bytes were given, but a ", FormatDims(info.shape), " ",
                           NameOf(info.dtype), " tensor has ", info.span_bytes());
  }
  if (input.data == nullptr && input.bytes > 0) return InvalidArgument("data is null");
  if (input.bytes == 0) return HostTensor(info.dtype, info.shape);
  return HostTensor::Borrowed(
      info.dtype, info.shape,
      {std::shared_ptr<const std::byte>(), static_cast<const std::byte*>(input.data)});
}

tessera_host_tensor ViewOf(const std::string& name, const HostTensor& tensor) {
  return {.name = name.c_str(),
          .dtype = ToC(tensor.dtype()),
          .rank = tensor.info().rank(),
          .shape = tensor.shape().data(),
          .data = tensor.bytes().data(),
          .bytes = tensor.bytes().size()};
}

}  // namespace

tessera_error* Call(absl::FunctionRef<absl::Status()> body) noexcept {
  try {
    const absl::Status status = StatusOf(body);
    if (status.ok()) return nullptr;
    auto* error = new tessera_error{.code = static_cast<int32_t>(status.code()),
                                    .text = std::string(status.message())};
    error->message = error->text.c_str();
    return error;
  } catch (const std::bad_alloc&) {
    return const_cast<tessera_error*>(&kOutOfMemory);
  }
}

int32_t ToC(DataType dtype) { return NumberOf(kDataTypes, dtype); }

tessera_tensor_info ToC(const TensorInfo& info) {
  return {.dtype = ToC(info.dtype),
          .rank = info.rank(),
          .shape = info.shape.data(),
          .strides = info.strides.data(),
          .offset = info.offset,
          .storage = NumberOf(kStorages, info.storage)};
}

absl::StatusOr<TensorInfo> FromC(const tessera_tensor_info& info) {
  TESSERA_ASSIGN_OR_RETURN(const DataType dtype, EnumOf(kDataTypes, "dtype", info.dtype));
  if (info.rank < 0 || info.rank > kMaxRank) {
    return InvalidArgument("rank is ", info.rank, ", but must be from 0 to ", kMaxRank);
  }
  if (info.shape == nullptr && info.rank > 0) return InvalidArgument("shape is null");
  TensorInfo result(dtype, Dims(info.shape, info.shape + info.rank));
  if (info.strides != nullptr) result.strides.assign(info.strides, info.strides + info.rank);
  result.offset = info.offset;
  TESSERA_ASSIGN_OR_RETURN(result.storage, EnumOf(kStorages, "storage", info.storage));
  TESSERA_RETURN_IF_ERROR(result.Validate());
  return result;
}

absl::StatusOr<HostTensors> FromC(const tessera_host_tensor* given, size_t count,
                                  absl::string_view kind) {
  if (count > 0 && given == nullptr) return InvalidArgument(kind, "s is null");
  HostTensors tensors;
  for (const tessera_host_tensor& input : std::span(given, count)) {
    if (input.name == nullptr) return InvalidArgument("the name of an ", kind, " is null");
    const std::string subject = absl::StrCat("the ", kind, " ", Quote(input.name));
    if (tensors.contains(input.name)) return InvalidArgument(subject, " is given twice");
    absl::StatusOr<HostTensor> tensor = Borrow(input);
    TESSERA_RETURN_IF_ERROR(WithContext(subject, tensor.status()));
    tensors.emplace(input.name, *std::move(tensor));
  }
  return tensors;
}

tessera_outputs* NewOutputs(HostTensors tensors, const std::vector<std::string>& order) {
  auto outputs = std::make_unique<tessera_outputs>();
  outputs->tensors = std::move(tensors);
  for (const std::string& wanted : order) {
    auto& [name, tensor] = *outputs->tensors.find(wanted);
    tensor.bytes();  // It now owns any memory that it had borrowed, such as an input's.
    outputs->views.push_back(ViewOf(name, tensor));
  }
  return outputs.release();
}

#pragma GCC visibility push(default)
extern "C" {

int32_t tessera_error_code(const tessera_error* error) {
  return error == nullptr ? TESSERA_OK : error->code;
}

const char* tessera_error_message(const tessera_error* error) {
  return error == nullptr ? "" : error->message;
}

void tessera_error_release(tessera_error* error) {
  if (error != &kOutOfMemory) delete error;
}

const tessera_host_tensor* tessera_outputs_get(const tessera_outputs* outputs, size_t index) {
  return outputs == nullptr ? nullptr : ItemOrNull(outputs->views, index);
}

tessera_error* tessera_outputs_take(tessera_outputs* outputs, size_t index,
                                    tessera_outputs** taken) {
  return Make(taken, [&]() -> absl::StatusOr<tessera_outputs*> {
    TESSERA_RETURN_IF_NULL(outputs);
    if (index >= outputs->views.size())
      return InvalidArgument("index is ", index, ", but there are ", outputs->views.size());
    const std::string name = outputs->views[index].name;
    const auto found = outputs->tensors.find(name);
    HostTensors one;
    HostTensor& moved = one[name] = HostTensor(found->second.dtype(), {0});
    std::swap(moved, found->second);
    // A model may list one output twice.
    for (tessera_host_tensor& view : outputs->views) {
      if (view.name == name) view = ViewOf(found->first, found->second);
    }
    return NewOutputs(std::move(one), {name});
  });
}

void tessera_outputs_release(tessera_outputs* outputs) { delete outputs; }

}  // extern "C"
#pragma GCC visibility pop
}  // namespace tessera::c_api
