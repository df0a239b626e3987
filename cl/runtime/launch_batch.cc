#include "cl/runtime/launch_batch.h"

#include <algorithm>
#include <utility>

#include "core/status.h"

namespace tessera {
namespace {

uint64_t NextNumber() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

absl::Status QueryState(const EventHandle& event, cl_int& state) {
  return ClStatus(clGetEventInfo(event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(state),
                                 &state, nullptr),
                  "clGetEventInfo");
}

absl::Status CheckCompleted(const EventHandle& event, absl::string_view command) {
  cl_int state = CL_COMPLETE;
  TESSERA_RETURN_IF_ERROR(QueryState(event, state));
  return ClStatus(std::min(state, CL_SUCCESS), command);
}

bool Completes(const EventHandle& event) {
  cl_event raw = event.get();
  return clWaitForEvents(1, &raw) == CL_SUCCESS && CheckCompleted(event, "").ok();
}

}  // namespace

LaunchBatch::LaunchBatch() : number_(NextNumber()) {}

void LaunchBatch::Add(const std::shared_ptr<WatchedKernel>& kernel, EventHandle event) {
  if (event.get() != nullptr) launches_.push_back({kernel, std::move(event)});
  if (kernel->records == nullptr || std::exchange(kernel->batch, number_) == number_) return;
  kernel->records->ExpectCopy();
  faultable_.push_back(kernel);
}

absl::Status LaunchBatch::EnqueueReads(cl_command_queue queue, bool out_of_order,
                                       PageCopies& copies) {
  std::vector<Read> wanted;
  for (const std::shared_ptr<WatchedKernel>& kernel : faultable_) {
    const FaultRecords& records = *kernel->records;
    auto read = std::ranges::find(wanted, records.buffer(), &Read::buffer);
    if (read == wanted.end()) read = wanted.insert(read, {records.buffer(), records.first_word()});
    read->first_word = std::min(read->first_word, records.first_word());
    read->end_word = std::max(read->end_word, records.end_word());
  }
  for (Read& read : wanted) {
    TESSERA_ASSIGN_OR_RETURN(read.copy, copies.Take());
    if (out_of_order) {
      TESSERA_RETURN_IF_ERROR(ClStatus(clEnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr),
                                       "clEnqueueBarrierWithWaitList"));
    }
    cl_event event = nullptr;
    TESSERA_RETURN_IF_ERROR(ClStatus(
        clEnqueueReadBuffer(queue, read.buffer, CL_FALSE, read.first_word * sizeof(uint32_t),
                            (read.end_word - read.first_word) * sizeof(uint32_t),
                            &(*read.copy)[read.first_word], 0, nullptr, &event),
        "clEnqueueReadBuffer"));
    read.event = EventHandle::Adopt(event);
    reads_.push_back(std::move(read));
  }
  return absl::OkStatus();
}

void LaunchBatch::Close(cl_command_queue queue, bool out_of_order, PageCopies& copies,
                        std::shared_ptr<LaunchBatch>& last_read,
                        const std::shared_ptr<LaunchBatch>& self) {
  reading_ = EnqueueReads(queue, out_of_order, copies);
  if (!reads_.empty()) earlier_ = std::exchange(last_read, self);
}

bool LaunchBatch::Finished() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return false;
  if (launches_.empty() && reads_.empty()) return true;
  cl_int state = CL_QUEUED;
  return QueryState(reads_.empty() ? launches_.back().event : reads_.back().event, state).ok() &&
         state <= CL_COMPLETE;
}

absl::Status LaunchBatch::AwaitCommands() const {
  std::vector<cl_event> events;
  events.reserve(launches_.size() + reads_.size());
  for (const Launched& launch : launches_) events.push_back(launch.event.get());
  for (const Read& read : reads_) events.push_back(read.event.get());
  if (events.empty()) return absl::OkStatus();
  const cl_int code = clWaitForEvents(static_cast<cl_uint>(events.size()), events.data());
  // A command's own error says more than the wait's, and some drivers report only that.
  for (const auto& [kernel, event] : launches_)
    TESSERA_RETURN_IF_ERROR(WithContext(kernel->subject, CheckCompleted(event, kernel->launch)));
  for (const Read& read : reads_)
    TESSERA_RETURN_IF_ERROR(CheckCompleted(read.event, "reading the kernels' faults"));
  return ClStatus(code, "clWaitForEvents");
}

absl::Status LaunchBatch::Decide() {
  const std::lock_guard lock(mutex_);
  if (outcome_.has_value()) return *outcome_;
  absl::Status status = AwaitCommands();
  status.Update(reading_);
  // After an abort too, or the next run would be blamed for this one's counts.
  if (!status.ok()) std::erase_if(reads_, [](const Read& read) { return !Completes(read.event); });
  for (const std::shared_ptr<WatchedKernel>& kernel : faultable_) {
    const auto read = std::ranges::find(reads_, kernel->records->buffer(), &Read::buffer);
    if (read != reads_.end())
      status.Update(WithContext(kernel->subject, kernel->records->Examine(*read->copy)));
  }
  launches_.clear();
  faultable_.clear();
  reads_.clear();
  earlier_.reset();
  return outcome_.emplace(std::move(status));
}

absl::Status LaunchBatch::Outcome() {
  std::vector<std::shared_ptr<LaunchBatch>> undecided;
  for (LaunchBatch* batch = this;; batch = undecided.back().get()) {
    const std::lock_guard lock(batch->mutex_);
    if (batch->earlier_ == nullptr) break;
    undecided.push_back(batch->earlier_);
  }
  // Earlier batches are examined first. Each keeps its outcome for its own wait.
  for (; !undecided.empty(); undecided.pop_back()) undecided.back()->Decide().IgnoreError();
  return Decide();
}

}  // namespace tessera
