#include "conformance/suites/suites.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

#include "cl/ops/registry.h"
#include "conformance/suites/builder.h"
#include "conformance/suites/families.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::conformance {

absl::StatusOr<std::vector<Case>> SuiteOf(absl::string_view op, const DeviceInfo& device,
                                          Tier tier) {
  std::vector<std::string> names;
  for (const Operator& known : KnownOperators()) names.push_back(known.name());
  TESSERA_ASSIGN_OR_RETURN(const int index, FindName("operator", op, names));
  TESSERA_RETURN_IF_ERROR(FindImplementation(KnownOperators()[index]).status());
  SuiteBuilder builder(device, tier);
  ForEachOperator([&](const char* /*family*/, const auto& known) {
    if (known.signature().name == op) AddCases(known, builder);
  });
  return std::move(builder).Finish();
}

absl::StatusOr<std::vector<Case>> AllSuites(const DeviceInfo& device, Tier tier) {
  std::vector<Case> all;
  for (const Operator& op : RegisteredOperators()) {
    TESSERA_ASSIGN_OR_RETURN(std::vector<Case> cases, SuiteOf(op.name(), device, tier));
    std::ranges::move(cases, std::back_inserter(all));
  }
  return all;
}

}  // namespace tessera::conformance
