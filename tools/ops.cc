#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cl/ops/registry.h"
#include "tools/commands.h"
#include "tools/console.h"

namespace tessera {
namespace {

template <typename T>
std::string JoinNames(const std::vector<T>& values) {
  if (values.empty()) return "-";
  return absl::StrJoin(values, ",",
                       [](std::string* text, T value) { absl::StrAppend(text, NameOf(value)); });
}

}  // namespace

absl::StatusOr<ExitStatus> RunOps() {
  for (const Operator& op : RegisteredOperators()) {
    const Signature& signature = op.signature();
    Print(absl::StrFormat("%-16s %-19s %-10s %s", signature.name, JoinNames(signature.dtypes),
                          JoinNames(signature.layouts), signature.summary));
  }
  return ExitStatus::kSuccess;
}

}  // namespace tessera
