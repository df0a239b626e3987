// Shares equal things among their users, and keeps none alive itself. Threads make different
// things at once, and wait for each other on the same one. A failure is not remembered.

#ifndef TESSERA_GRAPH_IR_WEAK_CACHE_H_
#define TESSERA_GRAPH_IR_WEAK_CACHE_H_

#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/status.h"

namespace tessera::graph {

template <typename T>
class WeakCache {
 public:
  absl::StatusOr<std::shared_ptr<T>> Get(const std::string& key,
                                         absl::FunctionRef<absl::StatusOr<T>()> make) {
    const std::shared_ptr<Entry> entry = EntryOf(key);
    const std::lock_guard lock(entry->mutex);
    if (std::shared_ptr<T> known = entry->value.lock()) return known;
    TESSERA_ASSIGN_OR_RETURN(auto made, make());
    auto shared = std::make_shared<T>(std::move(made));
    entry->value = shared;
    return shared;
  }

 private:
  struct Entry {
    std::mutex mutex;  // Held while the value is made.
    std::weak_ptr<T> value;
  };

  std::shared_ptr<Entry> EntryOf(const std::string& key) {
    const std::lock_guard lock(mutex_);
    if (entries_.size() > 2 * live_at_last_sweep_) {
      std::erase_if(entries_, [](const auto& item) {
        if (item.second.use_count() > 1) return false;
        const std::lock_guard unused(item.second->mutex);
        return item.second->value.expired();
      });
      live_at_last_sweep_ = entries_.size();
    }
    std::shared_ptr<Entry>& entry = entries_[key];
    if (entry == nullptr) entry = std::make_shared<Entry>();
    return entry;
  }

  std::mutex mutex_;  // Guards the two below.
  std::unordered_map<std::string, std::shared_ptr<Entry>> entries_;
  size_t live_at_last_sweep_ = 0;
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_IR_WEAK_CACHE_H_
