// The device memory in which kernels record their faults (see KernelWriter::RaiseIf), and the
// host's copies of it.
//
// A record counts how often its fault was raised, and the host remembers the count that it saw
// last, so nothing is ever cleared. A queue's kernels share pages, so one read serves them all.

#ifndef TESSERA_CL_RUNTIME_FAULT_RECORDS_H_
#define TESSERA_CL_RUNTIME_FAULT_RECORDS_H_

#include <CL/cl.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/kernel_source.h"
#include "cl/runtime/handle.h"

namespace tessera {

inline constexpr int kRecordsInPage = 1024;
using PageWords = std::array<uint32_t, size_t{kRecordsInPage} * kFaultRecordWords>;

struct FaultPage {
  MemoryHandle buffer;
  std::mutex mutex;  // Guards the rest.
  std::array<uint64_t, kRecordsInPage> seen = {};
  int used = 0;
  std::multimap<int, int> returned;  // The first record of each run, by its length.
};

// One kernel's records, one for each of its messages.
class FaultRecords {
 public:
  // Adds a page if none has room.
  static absl::StatusOr<std::unique_ptr<FaultRecords>> Allocate(
      cl_context context, std::vector<std::shared_ptr<FaultPage>>& pages,
      const std::vector<std::string>& messages);

  FaultRecords(std::shared_ptr<FaultPage> page, int first, std::vector<std::string> messages);
  ~FaultRecords();

  cl_mem buffer() const { return page_->buffer.get(); }
  int first_word() const { return first_ * kFaultRecordWords; }
  int end_word() const { return (first_ + size()) * kFaultRecordWords; }

  // Each call promises one later call of Examine, on a copy that is made after the kernel's launch.
  void ExpectCopy() { ++unexamined_; }
  // InvalidArgument if a fault was raised since the last copy that was examined.
  absl::Status Examine(const PageWords& copy);

 private:
  int size() const { return static_cast<int>(messages_.size()); }

  std::shared_ptr<FaultPage> page_;
  int first_;
  std::vector<std::string> messages_;
  std::atomic<int> unexamined_ = 0;
};

// Pinned host memory for one queue's copies of pages. The driver allocates it, and it stays mapped.
// On NVIDIA's driver a read into ordinary memory would block, and this memory also cannot be freed
// while a read is under way.
class PageCopies : public std::enable_shared_from_this<PageCopies> {
 public:
  PageCopies(cl_context context, cl_command_queue queue);
  ~PageCopies();

  // It is free for another copy once the last pointer to it is gone.
  absl::StatusOr<std::shared_ptr<PageWords>> Take();

 private:
  struct PinnedBuffer {
    MemoryHandle buffer;
    void* mapped;
  };

  absl::Status Grow();

  ContextHandle context_;
  QueueHandle queue_;
  std::mutex mutex_;  // Guards the two below.
  std::vector<PinnedBuffer> buffers_;
  std::vector<PageWords*> free_;
};

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_FAULT_RECORDS_H_
