#include "cl/runtime/fault_records.h"

#include <limits>
#include <optional>
#include <utility>

#include "absl/strings/str_replace.h"
#include "cl/runtime/tracer.h"
#include "core/status.h"

namespace tessera {
namespace {

constexpr int kCopiesInBuffer = 8;

std::optional<int> TakeRecords(FaultPage& page, int count) {
  const std::lock_guard lock(page.mutex);
  if (const auto run = page.returned.extract(count)) return run.mapped();
  if (page.used + count > kRecordsInPage) return std::nullopt;
  return std::exchange(page.used, page.used + count);
}

// A kernel saturates the value.
std::string FormatValue(int32_t value) {
  using Limits = std::numeric_limits<int32_t>;
  return absl::StrCat(value, value == Limits::max()   ? " or more"
                             : value == Limits::min() ? " or less"
                                                      : "");
}

}  // namespace

absl::StatusOr<std::unique_ptr<FaultRecords>> FaultRecords::Allocate(
    cl_context context, std::vector<std::shared_ptr<FaultPage>>& pages,
    const std::vector<std::string>& messages) {
  if (std::ssize(messages) > kRecordsInPage) {
    return InvalidArgument("it has ", messages.size(), " faults, but may have ", kRecordsInPage);
  }
  for (size_t i = 0;; ++i) {
    if (i == pages.size()) {
      PageWords zeros = {};
      constexpr cl_mem_flags kFlags = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;
      Trace<&Tracer::CreatingBuffer>(kFlags, sizeof(zeros), zeros.data());
      cl_int code = CL_SUCCESS;
      auto buffer =
          MemoryHandle::Adopt(clCreateBuffer(context, kFlags, sizeof(zeros), zeros.data(), &code));
      TESSERA_RETURN_IF_ERROR(ClStatus(code, "clCreateBuffer"));
      Trace<&Tracer::CreatedMemory>(buffer.get());
      pages.emplace_back(std::make_shared<FaultPage>())->buffer = std::move(buffer);
    }
    if (const std::optional<int> first = TakeRecords(*pages[i], static_cast<int>(messages.size())))
      return std::make_unique<FaultRecords>(pages[i], *first, messages);
  }
}

FaultRecords::FaultRecords(std::shared_ptr<FaultPage> page, int first,
                           std::vector<std::string> messages)
    : page_(std::move(page)), first_(first), messages_(std::move(messages)) {}

FaultRecords::~FaultRecords() {
  // The next kernel would be blamed for counts that the host has not seen.
  if (unexamined_ > 0) return;
  const std::lock_guard lock(page_->mutex);
  page_->returned.emplace(size(), first_);
}

absl::Status FaultRecords::Examine(const PageWords& copy) {
  absl::Status status;
  const std::lock_guard lock(page_->mutex);
  for (int i = 0; i < size(); ++i) {
    const int word = (first_ + i) * kFaultRecordWords;
    const uint64_t count = copy[word] | uint64_t{copy[word + 1]} << 32;
    if (count <= page_->seen[first_ + i]) continue;
    page_->seen[first_ + i] = count;
    status.Update(InvalidArgument(absl::StrReplaceAll(
        messages_[i], {{"$0", FormatValue(static_cast<int32_t>(copy[word + 2]))}})));
  }
  --unexamined_;
  return status;
}

PageCopies::PageCopies(cl_context context, cl_command_queue queue)
    : context_(ContextHandle::Share(context)), queue_(QueueHandle::Share(queue)) {}

PageCopies::~PageCopies() {
  if (buffers_.empty()) return;
  // Reads may be under way, on an out-of-order queue too. A failure can only leak the memory.
  if (clEnqueueBarrierWithWaitList(queue_.get(), 0, nullptr, nullptr) != CL_SUCCESS) return;
  for (const PinnedBuffer& pinned : buffers_)
    clEnqueueUnmapMemObject(queue_.get(), pinned.buffer.get(), pinned.mapped, 0, nullptr, nullptr);
}

absl::Status PageCopies::Grow() {
  constexpr size_t kBytes = kCopiesInBuffer * sizeof(PageWords);
  cl_int code = CL_SUCCESS;
  auto buffer = MemoryHandle::Adopt(clCreateBuffer(
      context_.get(), CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, kBytes, nullptr, &code));
  TESSERA_RETURN_IF_ERROR(ClStatus(code, "clCreateBuffer"));
  // Only later commands of this queue write to it, so the mapping needs no wait.
  void* mapped =
      clEnqueueMapBuffer(queue_.get(), buffer.get(), CL_FALSE, CL_MAP_READ | CL_MAP_WRITE, 0,
                         kBytes, 0, nullptr, nullptr, &code);
  TESSERA_RETURN_IF_ERROR(ClStatus(code, "clEnqueueMapBuffer"));
  buffers_.push_back({std::move(buffer), mapped});
  for (int i = 0; i < kCopiesInBuffer; ++i) free_.push_back(static_cast<PageWords*>(mapped) + i);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<PageWords>> PageCopies::Take() {
  std::unique_lock lock(mutex_);
  if (free_.empty()) TESSERA_RETURN_IF_ERROR(Grow());
  PageWords* taken = free_.back();
  free_.pop_back();
  lock.unlock();
  return std::shared_ptr<PageWords>(taken, [self = shared_from_this()](PageWords* copy) {
    const std::lock_guard guard(self->mutex_);
    self->free_.push_back(copy);
  });
}

}  // namespace tessera
