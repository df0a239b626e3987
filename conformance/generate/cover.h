// Picks a few of many combinations, such that each word is in one of them, or each pair of words.
// That is a covering array, found greedily:
//
//   Cover cover(Cover::kPairs);
//   cover.Extend({Cover::Of({"f16", "nhwc"}), Cover::Of({"f32", "nhwc"}), ...},
//                [&](size_t i) { return TakeIfLegal(i); });

#ifndef TESSERA_CONFORMANCE_GENERATE_COVER_H_
#define TESSERA_CONFORMANCE_GENERATE_COVER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"

namespace tessera::conformance {

class Cover {
 public:
  enum Strength { kWords, kPairs };
  using Combination = std::vector<uint64_t>;  // A digest of each word.

  explicit Cover(Strength strength) : strength_(strength) {}
  static Combination Of(std::span<const std::string> words);

  // Counts a combination that was taken elsewhere.
  void Note(const Combination& words);
  // Offers `take` the combination that covers the most that is new, and of equals the first, until
  // none adds anything. Those that it refuses cover nothing.
  void Extend(std::span<const Combination> pool, absl::FunctionRef<bool(size_t index)> take);

 private:
  template <typename Visit>
  void ForEachItem(const Combination& words, const Visit& visit) const;

  Strength strength_;
  absl::flat_hash_set<uint64_t> covered_;
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_COVER_H_
