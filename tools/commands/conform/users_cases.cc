#include "tools/commands/conform/users_cases.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cl/ops/registry.h"
#include "cl/plan/plan.h"
#include "cl/runtime/files.h"
#include "conformance/check/check.h"
#include "conformance/check/given_data.h"
#include "conformance/runner/serve.h"
#include "conformance/suites/suites.h"
#include "conformance/sweep/resolve.h"
#include "core/npy.h"
#include "core/status.h"
#include "core/text.h"
#include "reference/run.h"
#include "tools/commands/shared/case_session.h"
#include "tools/commands/shared/check_reporting.h"
#include "tools/commands/shared/user_files.h"
#include "tools/io/case_tensors.h"
#include "tools/io/console.h"
#include "tools/io/report_lock.h"

namespace tessera {
namespace {

struct GivenCase {
  Operator op;
  std::string line;  // With the words that the files add.
  std::vector<SlotFile> inputs;
  std::vector<SlotFile> outputs;
};

absl::StatusOr<GivenCase> CaseOfFlags(const CommonFlags& common) {
  const std::string line = absl::StrJoin(common.cases.words, " ");
  const std::vector<std::string> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
  const std::vector<Operator> operators = KnownOperators();
  std::vector<std::string> names;
  names.reserve(operators.size());
  for (const Operator& op : operators) names.push_back(op.name());
  const auto is_operator = [&](const std::string& word) {
    return std::ranges::count(names, word) > 0;
  };
  if (words.empty() || std::ranges::count_if(words, is_operator) > 1 ||
      !common.cases.workloads.empty() || !common.cases.files.empty())
    return InvalidArgument(
        "--input and --output go with one line, as in `conform softmax axis=1 --input src=x.npy`");
  TESSERA_ASSIGN_OR_RETURN(const int index, FindName("operator", words[0], names));
  GivenCase given = {operators[index], line};
  TESSERA_ASSIGN_OR_RETURN(given.inputs,
                           MatchSlotFiles(given.op, /*outputs=*/false, common.model.inputs));
  TESSERA_ASSIGN_OR_RETURN(given.outputs,
                           MatchSlotFiles(given.op, /*outputs=*/true, common.outputs));
  std::vector<SlotFile> files = given.inputs;
  files.insert(files.end(), given.outputs.begin(), given.outputs.end());
  const std::string dtype = absl::StrJoin(
      common.dtypes, ",", [](std::string* text, DataType type) { *text += NameOf(type); });
  TESSERA_ASSIGN_OR_RETURN(const std::vector<std::string> added,
                           WordsForFiles(given.op, line, dtype, files));
  for (const std::string& word : added) absl::StrAppend(&given.line, " ", word);
  for (const SlotFile& file : files) {
    if (!file.dtype)
      PrintError(absl::StrCat("note: ", file.path, " holds f64, which is rounded to the type of ",
                              file.slot->name));
  }
  return given;
}

// The usual files of a failure, as far as there are any without a kernel.
absl::Status SaveJudged(const Problem& problem, const HostTensors& inputs,
                        const HostTensors& outputs, const std::string& notes,
                        const std::string& directory) {
  constexpr int64_t kMostSavedElements = 1 << 22;
  const auto save = [&](const std::string& name, absl::string_view contents) {
    return ReplaceFile(absl::StrCat(directory, "/", name), contents, /*durable=*/false);
  };
  TESSERA_RETURN_IF_ERROR(
      save("case.txt", absl::StrCat("# ", absl::StrJoin(absl::StrSplit(notes, '\n'), "\n# "), "\n",
                                    FormatProblem(problem), "\n")));
  const auto is_large = [](const auto& entry) {
    return entry.second.elements() > kMostSavedElements;
  };
  if (std::ranges::any_of(problem.tensors(), is_large)) return absl::OkStatus();
  TESSERA_ASSIGN_OR_RETURN(const HostTensors expected, reference::Run(problem, inputs));
  for (const auto& [slot, tensor] : inputs)
    TESSERA_RETURN_IF_ERROR(save(slot + ".npy", FormatNpy(tensor)));
  for (const auto& [slot, tensor] : outputs) {
    TESSERA_RETURN_IF_ERROR(save(slot + ".got.npy", FormatNpy(tensor)));
    TESSERA_RETURN_IF_ERROR(save(slot + ".expected.npy", FormatNpy(expected.at(slot))));
  }
  return absl::OkStatus();
}

absl::StatusOr<Problem> ProblemToJudge(const CommonFlags& common, const GivenCase& given) {
  if (!common.kernel.empty() || !common.cases.variants.empty() || common.cases.all_variants)
    return InvalidArgument("--output runs no kernel, so it takes no --kernel and no variants");
  const bool has_type = common.dtypes.empty() || absl::StrContains(given.line, " dtype=");
  TESSERA_ASSIGN_OR_RETURN(
      const conformance::Resolved resolved,
      conformance::Resolve(
          given.op,
          has_type ? given.line : absl::StrCat(given.line, " dtype=", NameOf(common.dtypes[0]))));
  const Problem& problem = resolved.value.problem;
  for (const std::string& slot : problem.inputs()) {
    const auto gives = [&](const SlotFile& file) { return file.slot->name == slot; };
    if (std::ranges::none_of(given.inputs, gives))
      return InvalidArgument("--output needs all the data that it was computed from; add --input ",
                             slot, "=FILE");
  }
  return problem;
}

absl::StatusOr<ExitStatus> JudgeOutputs(const CommonFlags& common, const ConformFlags& flags,
                                        const GivenCase& given) {
  TESSERA_ASSIGN_OR_RETURN(const Problem problem, ProblemToJudge(common, given));
  TESSERA_ASSIGN_OR_RETURN(const HostTensors inputs, ReadSlotFiles(problem, given.inputs));
  TESSERA_ASSIGN_OR_RETURN(const HostTensors outputs, ReadSlotFiles(problem, given.outputs));
  ReportLock lock;
  TESSERA_RETURN_IF_ERROR(lock.Take({flags.report}));
  const conformance::ReportFolder folder = ReportFolderOf(common, flags);
  conformance::Report report = {.seed = conformance::kDefaultSeed,
                                .repro_flags = UserFileFlags(common)};
  report.device.name = "given outputs";
  TESSERA_ASSIGN_OR_RETURN(const conformance::KnownFailures known,
                           ReadKnownFailures(flags.known_failures, report.device));
  Print("Checking the given outputs of " + FormatProblem(problem));
  conformance::Result& result = report.results.emplace_back();
  {
    const ProgressLine progress_line("Computing the reference");
    TESSERA_ASSIGN_OR_RETURN(result, conformance::CompareOutputs(problem, inputs, outputs));
  }
  known.Mark(report.results);
  if (result.outcome != conformance::Outcome::kFailed || !known.ReasonFor(result.line).empty()) {
    Print(absl::StrCat(NameOf(result.outcome), ": ", result.message));
    return WriteReportAndSummary(report, folder);
  }
  const std::string notes = absl::StrCat(
      result.message, "\n  ", conformance::ReproCommand(result, report.seed, report.repro_flags));
  Print("FAILED: " + notes);
  if (!folder.path.empty()) {
    const auto save = [&](const std::string& directory) {
      return SaveJudged(problem, inputs, outputs, notes, directory);
    };
    TESSERA_ASSIGN_OR_RETURN(
        result.saved_in, folder.SaveFailure(absl::StrCat("failures/", result.op, "_given"), save));
    Print(absl::StrCat("  tensors: ", folder.path, "/", result.saved_in));
  }
  return WriteReportAndSummary(report, folder);
}

}  // namespace

absl::Status CheckKernelSuitsOperators(const std::vector<std::string>& names) {
  for (const Operator& op : KnownOperators()) {
    if (std::ranges::count(names, op.name()) == 0) continue;
    TESSERA_ASSIGN_OR_RETURN(const Implementation kernel, FindImplementation(op));
    TESSERA_ASSIGN_OR_RETURN(const auto lines, conformance::SuiteLinesOf(op));
    for (const conformance::SweepLine& line : lines) {
      const auto first = conformance::Resolve(op, line.Words([](size_t) { return int64_t{0}; }));
      if (!first.ok()) continue;
      absl::Status status =
          SelectVariant({}, first->value.problem, kernel, {.strict = true}).status();
      if (absl::IsInvalidArgument(status)) return status;
    }
  }
  return absl::OkStatus();
}

absl::Status TryUsersKernels(const CommonFlags& common, const Worklist& worklist) {
  constexpr size_t kMostCases = 1000;
  constexpr size_t kMostLazyBatches = 8;
  const ProgressLine progress_line("Building your kernels");
  const std::vector<Operator> operators = KnownOperators();
  std::vector<Case> cases;
  const auto add_some = [&](const std::vector<conformance::Result>& results) {
    for (size_t i = 0; i < results.size(); i += 1 + results.size() / kMostCases) {
      if (absl::StatusOr<Case> c = ParseCase(results[i].line, operators); c.ok())
        cases.push_back(*std::move(c));
    }
  };
  add_some(worklist.report.results);
  for (size_t i = 0; i < std::min(worklist.lazy_batches, kMostLazyBatches); ++i)
    add_some(worklist.list_batch(i));
  for (size_t i = 0; worklist.random && i < kMostLazyBatches; ++i) add_some(worklist.random());
  TESSERA_ASSIGN_OR_RETURN(const Context context, OpenContext(common));
  return CheckUsersKernelsBuild(context, cases);
}

absl::StatusOr<ExitStatus> RunConformOnTensors(CommonFlags common, ConformFlags flags) {
  TESSERA_ASSIGN_OR_RETURN(const GivenCase given, CaseOfFlags(common));
  if (!given.outputs.empty()) return JudgeOutputs(common, flags, given);
  for (const Slot& slot : given.op.signature().slots) {
    if (slot.role == Slot::Role::kOutput ||
        std::ranges::count(given.inputs, &slot, &SlotFile::slot) > 0)
      continue;
    if (slot.role == Slot::Role::kInput || absl::StrContains(given.line, " " + slot.name + "="))
      PrintError(absl::StrCat("note: no --input gives ", slot.name,
                              ", so it is random, in the shape that the line gives it"));
  }
  common.cases.words = {given.line};
  flags.shrink_seconds = 0;  // A smaller case would need other data.
  return RunConform(common, flags);
}

absl::StatusOr<ExitStatus> RunConformWorker(const CommonFlags& common) {
  const auto given = [&](const Problem& problem) -> absl::StatusOr<HostTensors> {
    TESSERA_ASSIGN_OR_RETURN(const std::vector<SlotFile> files,
                             MatchSlotFiles(problem.op(), /*outputs=*/false, common.model.inputs));
    TESSERA_ASSIGN_OR_RETURN(HostTensors tensors, ReadSlotFiles(problem, files));
    TESSERA_RETURN_IF_ERROR(conformance::CheckGivenTensors(problem, problem.inputs(), tensors));
    return tensors;
  };
  TESSERA_RETURN_IF_ERROR(
      runner::Serve([&] { return OpenContext(common); }, FindImplementation, given));
  return ExitStatus::kSuccess;
}

}  // namespace tessera
