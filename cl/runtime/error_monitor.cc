#include "cl/runtime/error_monitor.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "core/status.h"

namespace tessera {

struct Backlog {
  struct Entry {
    std::shared_ptr<LaunchBatch> batch;
    uint64_t place = 0;     // Its sequence number in the backlog.
    bool followed = false;  // It came from an event in a wait list.
    // The event that reports on the batch. While that lives, waits for later events do not.
    std::weak_ptr<const EventLaunches> launches;
  };

  void Append(std::shared_ptr<LaunchBatch> batch, bool followed) {
    closed.push_back({std::move(batch), ++places, followed});
  }

  uint64_t thread = 0;
  std::weak_ptr<const void> life;  // Ends with the thread.
  bool isolated = false;           // It belongs to an ErrorScope.
  bool ignore_faults = false;
  bool has_run = false;               // Whether it launched more than preparations.
  std::shared_ptr<LaunchBatch> open;  // Null if nothing was launched since the last was closed.
  std::deque<Entry> closed;
  uint64_t places = 0;
  uint64_t last_event = 0;      // The place of the latest event's batch.
  std::vector<cl_mem> written;  // By the latest launches.
};

// The launches whose errors a wait for one event reports.
struct EventLaunches {
  std::shared_ptr<ErrorMonitor> monitor;
  std::shared_ptr<Backlog> backlog;
  // Several if the run was long, or another thread's wait fell within it.
  absl::InlinedVector<std::shared_ptr<LaunchBatch>, 1> batches;
  uint64_t place = 0;
};

namespace {

// These bound the memory of a program that waits only through OpenCL itself.
constexpr size_t kMostInBatch = 2048;
constexpr size_t kMostWritten = 16384;
constexpr size_t kBatchesLeftAlone = 4;

// Unlike a std::thread::id, it is never given to a later thread.
uint64_t ThisThread() {
  static std::atomic<uint64_t> last = 0;
  thread_local const uint64_t number = ++last;
  return number;
}

std::weak_ptr<const void> LifeOfThisThread() {
  // Other destructors may still launch kernels after this one has run.
  thread_local bool ended = false;
  struct Life {
    ~Life() { ended = true; }
    std::shared_ptr<const void> token = std::make_shared<bool>();
  };
  if (ended) return {};
  thread_local const Life life;
  return life.token;
}

// Forgets the finished batches that no wait could still report. A wait returns only its first
// error, so one failed batch of each kind is enough. There are four kinds, because other threads
// skip the batches already shown to one of them, and the next event covers only those since the
// last.
void Trim(Backlog& backlog) {
  std::array<std::array<bool, 2>, 2> has_errors = {};
  for (auto entry = backlog.closed.begin(); entry != backlog.closed.end();) {
    LaunchBatch& batch = *entry->batch;
    if (!batch.Finished()) return;
    const bool tells = !batch.Outcome().ok() && !batch.reported;
    bool& has_error = has_errors[batch.shown][entry->place > backlog.last_event];
    const bool kept = tells && (!entry->launches.expired() || !std::exchange(has_error, true));
    entry = kept ? entry + 1 : backlog.closed.erase(entry);
  }
}

// Decides which error one wait returns, from the batches that it covers.
class Verdict {
 public:
  enum class Claim {
    kAlways,    // The awaited event's own batch, whose error every wait returns.
    kOnce,      // This thread's, whose error only the first wait returns.
    kTakeOver,  // That of a thread that has ended.
    kShow,      // Another thread's. That thread's own wait will return the error too.
  };

  explicit Verdict(bool ignore_faults) : ignore_faults_(ignore_faults) {}

  void Add(std::shared_ptr<LaunchBatch> batch, Claim claim) {
    batches_.emplace_back(std::move(batch), claim);
  }

  absl::Status After(ErrorMonitor::Wait wait) const {
    const absl::Status waited = wait();
    absl::Status status;
    for (const auto& [batch, claim] : batches_) {
      const absl::Status outcome = batch->Outcome();
      if (outcome.ok() || !IsNews(*batch, claim)) continue;
      if (!ignore_faults_ || !absl::IsInvalidArgument(outcome)) status.Update(outcome);
    }
    // A failure of the driver makes a fault meaningless.
    return status.ok() || (absl::IsInvalidArgument(status) && !waited.ok()) ? waited : status;
  }

 private:
  static bool IsNews(LaunchBatch& batch, Claim claim) {
    if (claim == Claim::kShow) return !batch.reported && !batch.shown.exchange(true);
    const bool reported = batch.reported.exchange(true);
    return claim == Claim::kAlways || !(reported || (claim == Claim::kTakeOver && batch.shown));
  }

  bool ignore_faults_;
  std::vector<std::pair<std::shared_ptr<LaunchBatch>, Claim>> batches_;
};

}  // namespace

ErrorMonitor::ErrorMonitor(cl_context context, cl_command_queue queue, bool out_of_order)
    : context_(ContextHandle::Share(context)),
      queue_(QueueHandle::Share(queue)),
      out_of_order_(out_of_order),
      copies_(std::make_shared<PageCopies>(context, queue)) {}

std::shared_ptr<ErrorMonitor> ErrorMonitor::Of(cl_context context, cl_command_queue queue,
                                               bool out_of_order) {
  // A monitor keeps its queue alive, so no other queue can have that address.
  static auto* const monitors = new std::map<cl_command_queue, std::weak_ptr<ErrorMonitor>>;
  static auto* const mutex = new std::mutex;
  const std::lock_guard lock(*mutex);
  std::erase_if(*monitors, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<ErrorMonitor>& known = (*monitors)[queue];
  std::shared_ptr<ErrorMonitor> monitor = known.lock();
  if (monitor == nullptr) monitor.reset(new ErrorMonitor(context, queue, out_of_order));
  known = monitor;
  return monitor;
}

absl::StatusOr<std::unique_ptr<FaultRecords>> ErrorMonitor::AllocateRecords(
    const std::vector<std::string>& messages) {
  // So that a run finds the host's memory ready.
  TESSERA_RETURN_IF_ERROR(copies_->Take().status());
  const std::lock_guard lock(mutex_);
  return FaultRecords::Allocate(context_.get(), pages_, messages);
}

const std::shared_ptr<Backlog>& ErrorMonitor::Own() {
  const uint64_t thread = ThisThread();
  if (const auto found = backlogs_.find(thread); found != backlogs_.end()) return found->second;
  for (auto other = backlogs_.begin(); other != backlogs_.end();) {
    Backlog& backlog = *other->second;
    const bool orphaned = backlog.life.expired() && !backlog.isolated;
    if (orphaned) {
      if (backlog.open != nullptr) Close(backlog);
      Trim(backlog);
    }
    other = orphaned && backlog.closed.empty() ? backlogs_.erase(other) : std::next(other);
  }
  return backlogs_[thread] =
             std::make_shared<Backlog>(Backlog{.thread = thread, .life = LifeOfThisThread()});
}

std::shared_ptr<LaunchBatch> ErrorMonitor::Close(Backlog& backlog) {
  if (backlog.closed.size() > kBatchesLeftAlone) Trim(backlog);
  std::shared_ptr<LaunchBatch> batch = std::exchange(backlog.open, nullptr);
  if (batch == nullptr) batch = std::make_shared<LaunchBatch>();
  batch->Close(queue_.get(), out_of_order_, *copies_, last_read_, batch);
  backlog.Append(batch, /*followed=*/false);
  return batch;
}

void ErrorMonitor::Note(const std::shared_ptr<WatchedKernel>& kernel, EventHandle event) {
  const std::lock_guard lock(mutex_);
  Backlog& backlog = *Own();
  backlog.has_run = true;
  if (backlog.open == nullptr) backlog.open = std::make_shared<LaunchBatch>();
  backlog.open->Add(kernel, std::move(event));
  if (backlog.open->size() > kMostInBatch) Close(backlog);
  std::vector<cl_mem>& written = backlog.written;
  if (written.size() > kMostWritten)
    written.erase(written.begin(), written.end() - kMostWritten / 2);
  written.insert(written.end(), kernel->written.begin(), kernel->written.end());
}

absl::Status ErrorMonitor::Prepare(absl::FunctionRef<absl::Status()> launch) {
  std::unique_lock lock(mutex_);
  const bool had_run = Own()->has_run;
  lock.unlock();
  absl::Status status = launch();
  lock.lock();
  Own()->has_run = had_run;
  return status;
}

void ErrorMonitor::Follow(Events wait_for) {
  for (const Event& event : wait_for) {
    if (event.launches_ == nullptr) continue;
    const std::lock_guard lock(mutex_);
    Backlog& backlog = *Own();
    if (backlog.closed.size() > kBatchesLeftAlone) Trim(backlog);
    for (const std::shared_ptr<LaunchBatch>& batch : event.launches_->batches)
      backlog.Append(batch, /*followed=*/true);
  }
}

void ErrorMonitor::Attach(Event& done) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<Backlog>& backlog = Own();
  Close(*backlog);
  auto launches = std::make_shared<EventLaunches>(
      EventLaunches{shared_from_this(), backlog, {}, backlog->places});
  for (auto entry = backlog->closed.rbegin();
       entry != backlog->closed.rend() && entry->place > backlog->last_event; ++entry) {
    if (entry->followed) continue;
    entry->launches = launches;
    launches->batches.push_back(entry->batch);
  }
  std::ranges::reverse(launches->batches);
  backlog->last_event = launches->place;
  done.launches_ = std::move(launches);
}

absl::Status ErrorMonitor::Await(const cl_mem* memory, Wait wait) {
  using Claim = Verdict::Claim;
  std::unique_lock lock(mutex_);
  const uint64_t thread = ThisThread();
  const auto found = backlogs_.find(thread);
  const Backlog* own = found == backlogs_.end() ? nullptr : found->second.get();
  // A thread that has run nothing can only be waiting for the work of others.
  const bool idle = own == nullptr || !own->has_run;
  const bool isolated = own != nullptr && own->isolated;
  Verdict verdict(own != nullptr && own->ignore_faults);
  for (auto each = backlogs_.begin(); each != backlogs_.end();) {
    Backlog& backlog = *each->second;
    const bool ended = backlog.life.expired();
    const bool concerned =
        backlog.thread == thread ||
        (!isolated && !backlog.isolated &&
         (memory == nullptr ? idle || ended : std::ranges::count(backlog.written, *memory) > 0));
    const Claim claim = backlog.thread == thread ? Claim::kOnce
                        : ended                  ? Claim::kTakeOver
                                                 : Claim::kShow;
    if (concerned) {
      if (backlog.open != nullptr) Close(backlog);
      for (const Backlog::Entry& entry : backlog.closed) verdict.Add(entry.batch, claim);
    }
    const bool settled = concerned && claim != Claim::kShow;
    if (settled) backlog.closed.clear();
    each = settled && !backlog.isolated ? backlogs_.erase(each) : std::next(each);
  }
  const std::shared_ptr<LaunchBatch> last_read = memory == nullptr ? last_read_ : nullptr;
  lock.unlock();
  absl::Status status = verdict.After(wait);
  // The kernels may now go to another queue, whose copies must not be examined before these.
  if (last_read != nullptr) last_read->Outcome().IgnoreError();
  return status;
}

absl::Status ErrorMonitor::AwaitQueue(Wait wait) { return Await(nullptr, wait); }
absl::Status ErrorMonitor::AwaitMemory(cl_mem memory, Wait wait) { return Await(&memory, wait); }

absl::Status ErrorMonitor::AwaitEvent(const EventLaunches& launches, Wait wait) {
  ErrorMonitor& monitor = *launches.monitor;
  Backlog& backlog = *launches.backlog;
  std::unique_lock lock(monitor.mutex_);
  Verdict verdict(backlog.ignore_faults);
  std::erase_if(backlog.closed, [&](const Backlog::Entry& entry) {
    const bool covered = entry.place < launches.place && entry.launches.expired();
    if (covered) verdict.Add(entry.batch, Verdict::Claim::kOnce);
    return covered || entry.launches.lock().get() == &launches;
  });
  for (const std::shared_ptr<LaunchBatch>& batch : launches.batches)
    verdict.Add(batch, Verdict::Claim::kAlways);
  const auto current = monitor.backlogs_.find(backlog.thread);
  if (current != monitor.backlogs_.end() && current->second == launches.backlog &&
      !backlog.isolated && backlog.closed.empty() && backlog.open == nullptr) {
    monitor.backlogs_.erase(current);
  }
  lock.unlock();
  return verdict.After(wait);
}

std::shared_ptr<Backlog> ErrorMonitor::BeginScope(bool ignore_faults) {
  const uint64_t thread = ThisThread();
  auto inner = std::make_shared<Backlog>(Backlog{.thread = thread,
                                                 .life = LifeOfThisThread(),
                                                 .isolated = true,
                                                 .ignore_faults = ignore_faults});
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Backlog> outer = std::exchange(backlogs_[thread], std::move(inner));
  // The same kernels may be about to run again.
  if (outer != nullptr && outer->open != nullptr) Close(*outer);
  return outer;
}

void ErrorMonitor::EndScope(std::shared_ptr<Backlog> outer) {
  const std::lock_guard lock(mutex_);
  const auto inner = backlogs_.find(ThisThread());
  // Its faults go to nobody, but must not be found after the kernels' next run.
  if (inner->second->open != nullptr) Close(*inner->second);
  if (outer == nullptr) {
    backlogs_.erase(inner);
  } else {
    inner->second = std::move(outer);
  }
}

}  // namespace tessera
