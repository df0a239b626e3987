// Devices, contexts and tensors.

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "cl/runtime/device.h"
#include "cl/runtime/host_memory.h"
#include "cl/runtime/internals.h"
#include "core/version.h"
#include "tessera/c_api/boundary.h"
#include "tessera/c_api/queues.h"

struct tessera_devices {  // NOLINT(readability-identifier-naming)
  std::vector<tessera::Device> devices;
  std::vector<tessera_device> views;
};

tessera_tensor::tessera_tensor(tessera::Tensor from, Lease of_its_memory)
    : lease(std::move(of_its_memory)),
      own(std::move(from)),
      info(tessera::c_api::ToC(tensor.info())) {}

tessera_tensor::tessera_tensor(Lease lent)
    : lease(std::move(lent)), info(tessera::c_api::ToC(tensor.info())) {}

const tessera::Tensor& tessera_tensor::Shared() const {
  if (lease != nullptr) lease->NeverReuse();
  return tensor;
}

namespace tessera::c_api {
namespace {

tessera_device ViewOf(cl_device_id id, const DeviceInfo& info) {
  const char* const kind = info.kind == DeviceKind::kGpu   ? "gpu"
                           : info.kind == DeviceKind::kCpu ? "cpu"
                                                           : "other";
  return {.id = id,
          .name = info.name.c_str(),
          .vendor = info.vendor.c_str(),
          .platform = info.platform.c_str(),
          .version = info.version.c_str(),
          .driver_version = info.driver_version.c_str(),
          .kind = kind,
          .target = NameOf(info.target).data(),  // Of a literal, so it ends with a null.
          .memory_bytes = info.global_memory_bytes,
          .max_allocation_bytes = info.max_allocation_bytes,
          .shares_host_memory = SharesHostMemory(info)};
}

absl::StatusOr<tessera_context*> NewContext(const absl::StatusOr<Context>& context) {
  TESSERA_RETURN_IF_ERROR(context.status());
  return new tessera_context{*context, ViewOf(context->device(), context->info()),
                             std::make_shared<MemoryPool>(*context)};
}

absl::StatusOr<tessera_tensor*> NewTensor(const absl::StatusOr<Tensor>& tensor) {
  TESSERA_RETURN_IF_ERROR(tensor.status());
  return new tessera_tensor(*tensor);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* tessera_version() { return kVersion; }

tessera_error* tessera_devices_list(tessera_devices** devices) {
  return Make(devices, []() -> absl::StatusOr<tessera_devices*> {
    auto list = std::make_unique<tessera_devices>();
    TESSERA_ASSIGN_OR_RETURN(list->devices, ListDevices());
    for (const Device& device : list->devices)
      list->views.push_back(ViewOf(device.id, device.info));
    return list.release();
  });
}

const tessera_device* tessera_devices_get(const tessera_devices* devices, size_t index) {
  return devices == nullptr ? nullptr : ItemOrNull(devices->views, index);
}

void tessera_devices_release(tessera_devices* devices) { delete devices; }

tessera_error* tessera_context_create(const char* selector, tessera_context** context) {
  return Make(context,
              [&] { return NewContext(Context::Create(absl::NullSafeStringView(selector))); });
}

tessera_error* tessera_context_wrap(cl_command_queue queue, tessera_context** context) {
  return Make(context, [&] { return NewContext(Context::Wrap(queue)); });
}

tessera_error* tessera_context_with_queue(const tessera_context* context, cl_command_queue queue,
                                          tessera_context** other) {
  return Make(other, [&]() -> absl::StatusOr<tessera_context*> {
    TESSERA_RETURN_IF_NULL(context);
    return NewContext(queue == nullptr ? context->context.WithNewQueue()
                                       : context->context.WithQueue(queue));
  });
}

const tessera_device* tessera_context_device(const tessera_context* context) {
  return context == nullptr ? nullptr : &context->device;
}

cl_command_queue tessera_context_queue(const tessera_context* context) {
  return context == nullptr ? nullptr : context->context.queue();
}

tessera_error* tessera_context_finish(const tessera_context* context) {
  return Call([&] {
    TESSERA_RETURN_IF_NULL(context);
    return context->context.Finish();
  });
}

tessera_error* tessera_context_wait_for(const tessera_context* context, const cl_event* events,
                                        size_t count) {
  return Call([&]() -> absl::Status {
    TESSERA_RETURN_IF_NULL(context);
    if (count > 0) TESSERA_RETURN_IF_NULL(events);
    std::vector<Event> wait_for;
    for (cl_event event : std::span(events, count)) {
      TESSERA_RETURN_IF_NULL(event);
      wait_for.push_back(Event::Wrap(event));
    }
    return context->context.EnqueueBarrier(wait_for);
  });
}

void tessera_context_empty_cache(const tessera_context* context) {
  if (context != nullptr) context->pool->Clear();
}

void tessera_context_release(tessera_context* context) { delete context; }

tessera_error* tessera_tensor_allocate(const tessera_context* context,
                                       const tessera_tensor_info* info, tessera_tensor** tensor) {
  return Make(tensor, [&]() -> absl::StatusOr<tessera_tensor*> {
    TESSERA_RETURN_IF_NULL(context);
    TESSERA_RETURN_IF_NULL(info);
    TESSERA_ASSIGN_OR_RETURN(const TensorInfo described, FromC(*info));
    const absl::StatusOr<Tensor> made = Tensor::Allocate(context->context, described);
    if (!absl::IsResourceExhausted(made.status())) return NewTensor(made);
    context->pool->Clear();
    return NewTensor(Tensor::Allocate(context->context, described));
  });
}

tessera_error* tessera_tensor_wrap(const tessera_context* context, cl_mem memory,
                                   const tessera_tensor_info* info, tessera_tensor** tensor) {
  return Make(tensor, [&]() -> absl::StatusOr<tessera_tensor*> {
    TESSERA_RETURN_IF_NULL(context);
    TESSERA_RETURN_IF_NULL(info);
    TESSERA_ASSIGN_OR_RETURN(const TensorInfo described, FromC(*info));
    return NewTensor(Tensor::Wrap(context->context, memory, described));
  });
}

tessera_error* tessera_tensor_view(const tessera_context* context, const tessera_tensor* tensor,
                                   const tessera_tensor_info* info, tessera_tensor** view) {
  return Make(view, [&]() -> absl::StatusOr<tessera_tensor*> {
    TESSERA_RETURN_IF_NULL(context);
    TESSERA_RETURN_IF_NULL(tensor);
    TESSERA_RETURN_IF_NULL(info);
    const Context& home = tensor->tensor.context();
    if (home.get() != context->context.get())
      return InvalidArgument("the tensor belongs to another context");
    TESSERA_ASSIGN_OR_RETURN(TensorInfo described, FromC(*info));
    TESSERA_ASSIGN_OR_RETURN(Tensor seen, tensor->tensor.View(std::move(described)));
    if (home.queue() == context->context.queue())
      return new tessera_tensor(std::move(seen), tensor->lease);
    TESSERA_RETURN_IF_ERROR(OrderQueues(tensor->Shared().context(), context->context));
    return new tessera_tensor(RuntimeInternals::OnQueueOf(context->context, std::move(seen)));
  });
}

int32_t tessera_tensor_alignment(const tessera_tensor* tensor) {
  return tensor == nullptr ? 0 : tensor->tensor.info().base_alignment;
}

const tessera_tensor_info* tessera_tensor_describe(const tessera_tensor* tensor) {
  return tensor == nullptr ? nullptr : &tensor->info;
}

cl_mem tessera_tensor_memory(const tessera_tensor* tensor) {
  return tensor == nullptr ? nullptr : tensor->Shared().memory();
}

tessera_error* tessera_tensor_upload(const tessera_tensor* tensor, const void* data, size_t bytes) {
  return Call([&] {
    TESSERA_RETURN_IF_NULL(tensor);
    if (bytes > 0) TESSERA_RETURN_IF_NULL(data);
    return tensor->tensor.UploadBytes({static_cast<const std::byte*>(data), bytes});
  });
}

tessera_error* tessera_tensor_download(const tessera_tensor* tensor, void* data, size_t bytes) {
  return Call([&] {
    TESSERA_RETURN_IF_NULL(tensor);
    if (bytes > 0) TESSERA_RETURN_IF_NULL(data);
    return tensor->tensor.DownloadBytes({static_cast<std::byte*>(data), bytes});
  });
}

void tessera_tensor_release(tessera_tensor* tensor) { delete tensor; }

}  // extern "C"
#pragma GCC visibility pop
}  // namespace tessera::c_api
