// --list: prints the cases that a command would run, or a model's steps, as lines that --cases
// reads back.

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "core/threads.h"
#include "tools/commands/commands.h"
#include "tools/commands/conform/worklist.h"
#include "tools/commands/shared/model_session.h"
#include "tools/io/console.h"

namespace tessera {
namespace {

absl::StatusOr<ExitStatus> ListSteps(const CommonFlags& common) {
  TESSERA_ASSIGN_OR_RETURN(const ModelSession session, ModelSession::Open(common));
  TESSERA_ASSIGN_OR_RETURN(const std::vector<NamedCase> steps, session.StepsOf(common.model));
  for (const NamedCase& step : steps) Print(FormatCase(step.value));
  return ExitStatus::kSuccess;
}

}  // namespace

absl::StatusOr<ExitStatus> RunList(CommonFlags common, const ConformFlags& flags) {
  if (flags.random_seconds)
    return InvalidArgument("--list excludes --random; try sample=N in a line");
  // It chooses only among variants, and `tune` may be yet to write it.
  common.tuning.clear();
  if (!common.model.path.empty()) return ListSteps(common);
  size_t count = 0;
  const auto print = [&](const std::vector<conformance::Result>& results) {
    for (const conformance::Result& result : results) Print(result.line);
    count += results.size();
  };
  TESSERA_ASSIGN_OR_RETURN(const Worklist worklist, MakeWorklist(common, flags));
  print(worklist.report.results);
  constexpr size_t kBatchesAtOnce = 64;
  for (size_t first = 0; first < worklist.lazy_batches; first += kBatchesAtOnce) {
    const auto list = [&](size_t i) { return worklist.list_batch(first + i); };
    for (const auto& batch :
         ParallelMap(std::min(kBatchesAtOnce, worklist.lazy_batches - first), list))
      print(batch);
  }
  for (const std::string& row : worklist.report.omitted) PrintRelayed(row + "\n");
  if (count == 0 && flags.shard.count == 1) return InvalidArgument("the flags leave no case");
  PrintRelayed(absl::StrCat(CountOf(count, "case", "cases"), "\n"));
  return ExitStatus::kSuccess;
}

}  // namespace tessera
