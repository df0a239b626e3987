// The cases of a tier that --op, --dtype and --filter select.
//
// A small tier samples each operator's types and variants. If that leaves an operator with no case
// that the flags select, a few more batches are added.

#ifndef TESSERA_TOOLS_COMMANDS_CONFORM_TIER_CASES_H_
#define TESSERA_TOOLS_COMMANDS_CONFORM_TIER_CASES_H_

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "conformance/check/result.h"
#include "conformance/generate/tiers.h"
#include "conformance/report/case_filter.h"
#include "tools/commands/commands.h"

namespace tessera {

std::vector<conformance::Result> DescribeKept(const conformance::Batch& batch,
                                              const conformance::CaseFilter& case_filter);

struct TierCases {
  std::vector<std::vector<conformance::Result>> batches;  // None is empty.
  std::vector<std::string> added_for;                     // Such as "softmax in f16".
  // In place of those, as in Worklist.
  size_t lazy_batches = 0;
  std::function<std::vector<conformance::Result>(size_t batch)> list_batch;
};

// Fails, with the reason, if there is no case of a named operator in what was asked.
absl::StatusOr<TierCases> ListTier(const DeviceInfo& device, conformance::Tier tier,
                                   const conformance::CaseFilter& case_filter, Shard shard);

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_CONFORM_TIER_CASES_H_
