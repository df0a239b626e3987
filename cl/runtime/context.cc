#include "cl/runtime/context.h"

#include <map>
#include <mutex>
#include <utility>

#include "cl/runtime/command.h"
#include "cl/runtime/disk_cache.h"
#include "cl/runtime/error_monitor.h"
#include "cl/runtime/internals.h"
#include "cl/runtime/program_cache.h"
#include "cl/runtime/query.h"
#include "core/status.h"
#include "core/threads.h"

namespace tessera {

struct Context::Shared {
  struct Check {
    absl::Status result;
    int tries_left = 3;
  };

  Shared(cl_context raw, Device described, absl::string_view driver_build,
         const ContextOptions& options)
      : context(ContextHandle::Share(raw)),
        device(std::move(described)),
        programs(raw, device, driver_build,
                 DiskCache(options.cache_directory.value_or(DefaultCacheDirectory()),
                           options.cache_bytes)) {
    device.info.target = options.target.value_or(device.info.target);
  }

  ContextHandle context;
  Device device;
  ProgramCache programs;
  std::mutex checks_mutex;
  std::map<std::string, Check> checks;
};

absl::StatusOr<Context> Context::Create(absl::string_view selector, const ContextOptions& options) {
  TESSERA_ASSIGN_OR_RETURN(const Device device, SelectDevice(selector));
  return Create(device, options);
}

absl::StatusOr<Context> Context::Create(const Device& device, const ContextOptions& options) {
  cl_int code = CL_SUCCESS;
  const auto context =
      ContextHandle::Adopt(clCreateContext(nullptr, 1, &device.id, nullptr, nullptr, &code));
  TESSERA_RETURN_IF_ERROR(WithContext(device.info.name, ClStatus(code, "clCreateContext")));
  TESSERA_ASSIGN_OR_RETURN(const std::string build, DriverBuildOf(device.id));
  Context result;
  result.shared_ = std::make_shared<Shared>(context.get(), device, build, options);
  return result.WithNewQueue();
}

absl::StatusOr<Context> Context::Wrap(cl_command_queue queue, const ContextOptions& options) {
  if (queue == nullptr) return InvalidArgument("the queue is null");
  Query query = TESSERA_QUERY(clGetCommandQueueInfo, queue);
  cl_context context = query.Get<cl_context>(CL_QUEUE_CONTEXT);
  cl_device_id id = query.Get<cl_device_id>(CL_QUEUE_DEVICE);
  TESSERA_RETURN_IF_ERROR(query.status());
  TESSERA_ASSIGN_OR_RETURN(Device device, DescribeDevice(id));
  TESSERA_ASSIGN_OR_RETURN(const std::string build, DriverBuildOf(id));
  Context result;
  result.shared_ = std::make_shared<Shared>(context, std::move(device), build, options);
  return result.WithQueue(queue);
}

absl::StatusOr<Context> Context::WithQueue(cl_command_queue queue) const {
  if (queue == nullptr) return InvalidArgument("the queue is null");
  Query query = TESSERA_QUERY(clGetCommandQueueInfo, queue);
  const bool ours = query.Get<cl_context>(CL_QUEUE_CONTEXT) == get() &&
                    query.Get<cl_device_id>(CL_QUEUE_DEVICE) == device();
  const auto properties = query.Get<cl_command_queue_properties>(CL_QUEUE_PROPERTIES);
  TESSERA_RETURN_IF_ERROR(query.status());
  if (!ours) return InvalidArgument("the queue belongs to another context or device");
  Context result = *this;
  result.queue_ = QueueHandle::Share(queue);
  result.out_of_order_ = (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0;
  result.monitor_ = ErrorMonitor::Of(get(), queue, result.out_of_order_);
  return result;
}

absl::StatusOr<Context> Context::WithNewQueue(cl_command_queue_properties properties) const {
  cl_int code = CL_SUCCESS;
  const auto queue = QueueHandle::Adopt(clCreateCommandQueue(get(), device(), properties, &code));
  TESSERA_RETURN_IF_ERROR(ClStatus(code, "clCreateCommandQueue"));
  return WithQueue(queue.get());
}

const DeviceInfo& Context::info() const { return shared_->device.info; }
cl_device_id Context::device() const { return shared_->device.id; }
cl_context Context::get() const { return shared_->context.get(); }

absl::Status Context::Finish() const {
  return monitor_->AwaitQueue([&] { return RuntimeInternals::Drain(*this); });
}

absl::Status Context::EnqueueBarrier(Events wait_for, Event* done) const {
  // A barrier with a wait list waits for that list alone.
  TESSERA_RETURN_IF_ERROR(RuntimeInternals::KeepOrder(*this));
  TESSERA_RETURN_IF_ERROR(FlushOtherQueues(wait_for, queue()));
  const WaitList events(wait_for);
  if (events.count() == 0 && done == nullptr) return absl::OkStatus();
  cl_event event = nullptr;
  TESSERA_RETURN_IF_ERROR(
      ClStatus(clEnqueueBarrierWithWaitList(queue(), events.count(), events.list(),
                                            done != nullptr ? &event : nullptr),
               "clEnqueueBarrierWithWaitList"));
  monitor_->Follow(wait_for);
  if (done == nullptr) return absl::OkStatus();
  *done = Event(EventHandle::Adopt(event));
  monitor_->Attach(*done);
  return absl::OkStatus();
}

CacheStatistics Context::cache_statistics() const { return shared_->programs.statistics(); }

absl::Status RuntimeInternals::KeepOrder(const Context& context) {
  if (!context.out_of_order_) return absl::OkStatus();
  return ClStatus(clEnqueueBarrierWithWaitList(context.queue(), 0, nullptr, nullptr),
                  "clEnqueueBarrierWithWaitList");
}

absl::Status RuntimeInternals::Drain(const Context& context) {
  return ClStatus(clFinish(context.queue()), "clFinish");
}

absl::Status RuntimeInternals::Prepare(const Context& context,
                                       absl::FunctionRef<absl::Status()> launch) {
  return context.monitor_->Prepare(launch);
}

ErrorScope::ErrorScope(Context context, Faults faults)
    : context_(std::move(context)),
      outer_(RuntimeInternals::MonitorOf(context_).BeginScope(faults == Faults::kIgnore)) {}

ErrorScope::~ErrorScope() { RuntimeInternals::MonitorOf(context_).EndScope(std::move(outer_)); }

std::unique_lock<std::recursive_mutex> RuntimeInternals::LockIfThreadUnsafe(
    const DeviceInfo& device) {
  if (!device.thread_unsafe) return {};
  static auto* const mutex = new std::recursive_mutex;
  return std::unique_lock(*mutex);
}

absl::StatusOr<BuiltProgram> RuntimeInternals::GetProgram(const Context& context,
                                                          const KernelSource& source) {
  return GetProgram(context, source, SourceDigest(source));
}

absl::StatusOr<BuiltProgram> RuntimeInternals::GetProgram(const Context& context,
                                                          const KernelSource& source,
                                                          absl::string_view digest) {
  return context.shared_->programs.Get(source, digest);
}

bool RuntimeInternals::HasProgram(const Context& context, const KernelSource& source,
                                  absl::string_view digest) {
  const auto turn = LockIfThreadUnsafe(context.info());
  return context.shared_->programs.Has(source, digest);
}

void RuntimeInternals::BuildTogether(const Context& context, std::span<const KernelSource> sources,
                                     absl::FunctionRef<void(double)> progress) {
  // pocl and NVIDIA compile sources one at a time, so more bundles would mostly add their overhead.
  constexpr size_t kMostAtOnce = 4;
  const std::vector<Bundle> bundles = SplitIntoBundles(sources, std::min(CoreCount(), kMostAtOnce));
  std::mutex mutex;
  double done = 0;
  ParallelFor(bundles.size(), CoreCount(), [&](size_t i, size_t /*thread*/) {
    const auto turn = LockIfThreadUnsafe(context.info());
    context.shared_->programs.Add(bundles[i]).IgnoreError();
    const std::lock_guard lock(mutex);
    progress(++done / static_cast<double>(bundles.size()));
  });
}

absl::Status RuntimeInternals::CheckOnce(const Context& context, absl::string_view name,
                                         absl::FunctionRef<absl::Status()> check) {
  const std::lock_guard lock(context.shared_->checks_mutex);
  auto& [result, tries_left] = context.shared_->checks[std::string(name)];
  if (tries_left > 0) {
    result = check();
    tries_left = absl::IsResourceExhausted(result) ? tries_left - 1 : 0;
  }
  return result;
}

}  // namespace tessera
