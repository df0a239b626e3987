#include "conformance/generate/cover.h"

#include <queue>
#include <utility>

#include "xxhash.h"

namespace tessera::conformance {

Cover::Combination Cover::Of(std::span<const std::string> words) {
  Combination digests;
  for (const std::string& word : words) digests.push_back(XXH64(word.data(), word.size(), 0));
  return digests;
}

template <typename Visit>
void Cover::ForEachItem(const Combination& words, const Visit& visit) const {
  for (size_t i = 0; i < words.size(); ++i) {
    visit(words[i]);
    for (size_t j = 0; strength_ == kPairs && j < i; ++j) visit(words[i] + words[j]);
  }
}

void Cover::Note(const Combination& words) {
  ForEachItem(words, [&](uint64_t item) { covered_.insert(item); });
}

void Cover::Extend(std::span<const Combination> pool, absl::FunctionRef<bool(size_t)> take) {
  // A gain can only fall, so an entry's old gain bounds its new one. The index is negated.
  std::priority_queue<std::pair<int64_t, int64_t>> queue;
  for (int64_t i = 0; i < std::ssize(pool); ++i) queue.emplace(INT64_MAX, -i);
  while (!queue.empty()) {
    const auto [bound, index] = queue.top();
    queue.pop();
    int64_t gain = 0;
    ForEachItem(pool[-index], [&](uint64_t item) { gain += covered_.contains(item) ? 0 : 1; });
    if (gain == 0) continue;
    if (gain < bound) {
      queue.emplace(gain, index);
    } else if (take(-index)) {
      Note(pool[-index]);
    }
  }
}

}  // namespace tessera::conformance
