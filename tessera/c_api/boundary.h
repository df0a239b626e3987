// What crosses between C and C++: errors, types, host tensors, and the handles that files share.
//
// A C struct that is handed out points into the C++ values of its handle, which never moves.
// The functions are defined in a namespace, where g++ forgets the visibility that c_api.h gives.

#ifndef TESSERA_TESSERA_C_API_BOUNDARY_H_
#define TESSERA_TESSERA_C_API_BOUNDARY_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "cl/plan/memory_pool.h"
#include "cl/plan/tuning_table.h"
#include "cl/runtime/context.h"
#include "cl/runtime/tensor.h"
#include "core/host_tensor.h"
#include "core/ops/case_line.h"
#include "core/status.h"
#include "tessera/c_api.h"

// NOLINTBEGIN(readability-identifier-naming)
struct tessera_context {
  tessera::Context context;
  tessera_device device;
  std::shared_ptr<tessera::MemoryPool> pool;
};

struct tessera_tensor {
  using Lease = std::shared_ptr<tessera::MemoryPool::Lease>;

  explicit tessera_tensor(tessera::Tensor from, Lease of_its_memory = nullptr);
  explicit tessera_tensor(Lease lent);

  // The tensor, for a use that may outlast this handle or be on another queue.
  const tessera::Tensor& Shared() const;

  Lease lease;                         // Null unless its memory is a pool's.
  std::optional<tessera::Tensor> own;  // Unless the tensor is the lease's.
  const tessera::Tensor& tensor = own.has_value() ? *own : lease->tensor();
  tessera_tensor_info info;
};

struct tessera_problem {
  tessera::Case parsed;
  std::vector<std::string> names;
  std::vector<tessera_slot> slots;
};

struct tessera_tuning {
  std::shared_ptr<const tessera::TuningTable> table;
};
// NOLINTEND(readability-identifier-naming)

#define TESSERA_RETURN_IF_NULL(pointer) \
  if ((pointer) == nullptr) return ::tessera::InvalidArgument(#pointer " is null")

namespace tessera::c_api {

// Runs `body`, and turns its status, or any exception that it throws, into a C error.
tessera_error* Call(absl::FunctionRef<absl::Status()> body) noexcept;

// The same for a body that returns a new handle.
template <typename Handle, typename Body>
tessera_error* Make(Handle** result, const Body& body) noexcept {
  return Call([&]() -> absl::Status {
    if (result == nullptr) return InvalidArgument("the place for the result is null");
    *result = nullptr;
    TESSERA_ASSIGN_OR_RETURN(*result, body());
    return absl::OkStatus();
  });
}

template <typename T>
const T* ItemOrNull(const std::vector<T>& items, size_t index) {
  return index < items.size() ? &items[index] : nullptr;
}

int32_t ToC(DataType dtype);
tessera_tensor_info ToC(const TensorInfo& info);
absl::StatusOr<TensorInfo> FromC(const tessera_tensor_info& info);
// They borrow the caller's memory.
absl::StatusOr<HostTensors> FromC(const tessera_host_tensor* given, size_t count,
                                  absl::string_view kind = "input");
tessera_outputs* NewOutputs(HostTensors tensors, const std::vector<std::string>& order);

}  // namespace tessera::c_api

#endif  // TESSERA_TESSERA_C_API_BOUNDARY_H_
