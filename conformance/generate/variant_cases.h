// Runs the variants that the survey found on the problems of the suites. A variant that none of
// those accepts gets no case, and so its goals stay unreached.
//
// Every combination of m0, n0, k0 and the rest would be too many programs. Instead each parameter's
// values are grouped into levels, and for any two parameters each legal pair of levels is tested.
// The full tier also runs each variant that a heuristic chooses, and each method on each option.

#ifndef TESSERA_CONFORMANCE_GENERATE_VARIANT_CASES_H_
#define TESSERA_CONFORMANCE_GENERATE_VARIANT_CASES_H_

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "conformance/generate/batch.h"
#include "conformance/generate/variants.h"
#include "conformance/generate/written_cases.h"

namespace tessera::conformance {

// Generating kernel sources is slow, so a plan's batches are made only when they are needed.
using BatchMaker = std::function<std::vector<Batch>()>;

// By operator. The makers keep a reference to `device`.
absl::StatusOr<std::map<std::string, std::vector<BatchMaker>>> PlanVariantBatches(
    const OperatorGroup& group, const DeviceInfo& device, Tier tier);

// The levels of one method's parameters. In the full tier each value is one. Otherwise there are up
// to three: the default or else the least value, the lower half of the rest, and the upper.
class Levels {
 public:
  // Stands for a parameter that a variant leaves at its default.
  static constexpr int kUnset = -1;

  Levels(std::span<const FoundVariant* const> found, Tier tier);

  // The least value of each level, which is the quickest to build, by parameter.
  const std::map<std::string, std::vector<int>>& least() const { return least_; }
  // Each parameter with the least value of the variant's level, as in "m0=2".
  std::vector<std::string> WordsOf(const Variant& variant) const;
  int LevelOf(const Variant& variant, const std::string& parameter) const;

 private:
  std::map<std::string, std::vector<int>> least_;
};

Variant WithValue(Variant variant, const std::string& parameter, int value);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_VARIANT_CASES_H_
