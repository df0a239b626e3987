#include "tools/commands/shared/user_files.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "cl/ops/registry.h"
#include "cl/plan/plan.h"
#include "cl/runtime/internals.h"
#include "cl/runtime/kernel.h"
#include "conformance/report/overwrite_guard.h"
#include "conformance/user/kernel_file.h"
#include "conformance/user/kernel_text.h"
#include "core/status.h"

namespace tessera {

absl::Status UseKernelFile(const CommonFlags& common) {
  if (common.kernel.empty()) return absl::OkStatus();
  TESSERA_ASSIGN_OR_RETURN(const Implementation kernel, conformance::LoadKernel(common.kernel));
  for (const Operator& op : KnownOperators()) SetImplementation(op, kernel);
  return absl::OkStatus();
}

std::vector<std::string> UserFileFlags(const CommonFlags& common) {
  std::vector<std::string> words;
  if (!common.model.path.empty()) return words;
  if (!common.kernel.empty()) words = {"--kernel", common.kernel};
  for (const std::string& input : common.model.inputs)
    words.insert(words.end(), {"--input", input});
  for (const std::string& output : common.outputs) words.insert(words.end(), {"--output", output});
  return words;
}

std::vector<std::string> PathsOfTensorFlags(const CommonFlags& common) {
  std::vector<std::string> paths;
  for (const auto& arguments : {common.model.inputs, common.outputs}) {
    for (const std::string& argument : arguments) {
      paths.push_back(argument);
      // Only a model knows where the NAME of NAME=FILE ends.
      for (size_t at = 0; (at = argument.find('=', at)) != std::string::npos;)
        paths.push_back(argument.substr(++at));
    }
  }
  return paths;
}

runner::RunIdentity UserFilesIdentity(const CommonFlags& common) {
  std::string checksums;
  for (const std::string& path : PathsOfTensorFlags(common)) {
    if (const std::optional<uint64_t> checksum = conformance::ChecksumOfFile(path))
      absl::StrAppend(&checksums, checksums.empty() ? "" : ",", absl::Hex(*checksum));
  }
  // The kernel's name holds a digest of its code, with what that includes.
  const absl::StatusOr<Implementation> kernel = FindImplementation(KnownOperators().front());
  return {{"--kernel", common.kernel.empty() || !kernel.ok() ? "none" : kernel->name},
          {"--input data", checksums.empty() ? "none" : checksums}};
}

bool HasUsersKernels() {
  return std::ranges::any_of(RegisteredOperators(), [](const Operator& op) {
    return FindImplementation(op).value().name != kBuiltInName;
  });
}

absl::Status CheckUsersKernelsBuild(const Context& context, std::span<const Case> cases) {
  constexpr size_t kMostPrograms = 8;
  const DeviceInfo device = PlanningInfo(context);
  std::set<std::string> built;
  for (const Case& c : cases) {
    TESSERA_ASSIGN_OR_RETURN(const Implementation implementation,
                             FindImplementation(c.problem.op()));
    if (implementation.name == kBuiltInName) continue;
    const absl::StatusOr<Selection> selection =
        SelectVariant(device, c.problem, implementation, {.variant = c.variant, .strict = true});
    if (absl::IsInvalidArgument(selection.status())) return selection.status();
    if (!selection.ok()) continue;
    for (const Launch& launch : selection->recipe.launches) {
      if (built.size() == kMostPrograms || !built.insert(launch.kernel.text).second) continue;
      const absl::Status status = Kernel::Create(context, launch.kernel).status();
      if (!IsBuildFailure(status)) continue;
      const std::string log = conformance::WithUsersLines(status.message(), launch.kernel.text);
      return WithContext(FormatCase({c.problem, selection->variant}),
                         absl::Status(status.code(), log));
    }
  }
  return absl::OkStatus();
}

}  // namespace tessera
