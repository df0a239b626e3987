// The operator fuzzer behind `tessera conform --random`: an endless stream of valid cases, made by
// changing the suites' written cases at random.

#ifndef TESSERA_CONFORMANCE_GENERATE_RANDOM_CASES_H_
#define TESSERA_CONFORMANCE_GENERATE_RANDOM_CASES_H_

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "conformance/generate/tiers.h"

namespace tessera::conformance {

class RandomCases {
 public:
  // No `ops` means all registered operators.
  static absl::StatusOr<RandomCases> Create(const DeviceInfo& device, uint64_t seed,
                                            std::span<const std::string> ops = {});

  // Never empty. It depends only on Create's arguments and the index, which is not negative, so
  // shards can take every n-th. Any number of threads may call it.
  Batch At(int64_t index) const;

 private:
  RandomCases(DeviceInfo device, uint64_t seed, std::vector<std::vector<Case>> starts)
      : device_(std::move(device)), seed_(seed), starts_(std::move(starts)) {}

  DeviceInfo device_;
  uint64_t seed_;
  std::vector<std::vector<Case>> starts_;  // By operator: the cases that are changed at random.
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_RANDOM_CASES_H_
