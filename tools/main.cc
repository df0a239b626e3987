// The `tessera` command: its flags, and nothing else. CLI11 is slow to compile, so it stays here.

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "tools/commands.h"
#include "tools/console.h"
#include "tools/interrupt.h"

namespace tessera {
namespace {

// One value each time, so that a case can follow the flag.
CLI::Option* AddRepeated(CLI::App& app, const std::string& name, std::vector<std::string>& values,
                         const std::string& type, const std::string& help) {
  return app.add_option(name, values, help)->allow_extra_args(false)->type_name(type);
}

void AddPositive(CLI::App& app, const std::string& name, int& value, const std::string& help) {
  app.add_option(name, value, help)->check(CLI::Range(1, 100000));
}

void AddTargetFlag(CLI::App& app, CommonFlags& flags) {
  app.add_option("--target", flags.target, "Use this family's heuristics, such as adreno");
}

void AddTuningFlag(CLI::App& app, CommonFlags& flags) {
  app.add_option("--tuning", flags.tuning, "Use the variants in this file")->type_name("FILE");
}

void AddCaseFlags(CLI::App& app, CommonFlags& flags) {
  CaseFlags& cases = flags.cases;
  app.add_option("CASE", cases.words, "Such as 'gemm dtype=f16 a=64x32 b=32x48'");
  AddRepeated(app, "--cases", cases.files, "FILE", "A file with one case on each line");
  CLI::Option* workloads =
      AddRepeated(app, "--workloads", cases.workloads, "CSV", "A table of layers");
  AddRepeated(app, "--rows", cases.rows, "NAME,...", "Only these rows of the tables")
      ->delimiter(',')
      ->needs(workloads);
  AddRepeated(app, "--dtype", cases.dtypes, "T,...",
              "For tables (default f32,f16), and for cases that name no type")
      ->delimiter(',');
  app.add_option("--max-gflop", cases.max_gflop, "Leave out cases with more work than this");
  AddTargetFlag(app, flags);
}

void AddVariantFlags(CLI::App& app, CommonFlags& flags) {
  AddCaseFlags(app, flags);
  CLI::Option* variant = AddRepeated(app, "--variant", flags.variants, "VARIANT",
                                     "Force a variant, or 'default'; repeat the flag for several");
  app.add_flag("--all-variants", flags.all_variants, "Each legal variant in turn")
      ->excludes(variant);
  AddTuningFlag(app, flags);
}

void AddConformFlags(CLI::App& app, ConformFlags& flags) {
  AddRepeated(app, "--op", flags.ops, "NAME,...", "Only these operators' suites")->delimiter(',');
  CLI::Option* report =
      app.add_option("--report", flags.report, "Write the report and failures' files here")
          ->type_name("DIR");
  app.add_option("--filter", flags.filter, "Only the suites' cases whose lines contain this");
  app.add_option("--shard", flags.shard, "Part I of N of the suites, from 0")->type_name("I/N");
  CLI::Option* tier =
      app.add_option("--tier", flags.tier, "How much of the suites; by default quick")
          ->check(CLI::IsMember({"quick", "default", "full"}));
  CLI::Option* random =
      app.add_option("--random", flags.random, "Check random cases for this long, such as 10m")
          ->type_name("TIME")
          ->excludes(tier);
  app.add_option("--seed", flags.seed, "Of the data, and of random cases");
  app.add_option("--jobs,--threads", flags.jobs,
                 "Cases at a time, each in a process; by default one for each core")
      ->check(CLI::Range(1, 1024));
  app.add_option("--timeout", flags.timeout, "A case that takes longer fails; by default 5m")
      ->type_name("TIME");
  app.add_flag("--twice", flags.twice, "Run each pass again, and require the same bits");
  app.add_flag("--resume", flags.resume, "Keep the results that an earlier run left in --report")
      ->needs(report)
      ->excludes(random);
  app.add_option("--shrink", flags.shrink, "Shrink and save this many failures; by default 5")
      ->check(CLI::Range(0, 100000));
  app.add_option("--shrink-time", flags.shrink_time, "For each failure; by default 1m")
      ->type_name("TIME");
  app.add_option("--known-failures", flags.known_failures, "The cases that are expected to fail")
      ->type_name("FILE");
}

void AddBenchFlags(CLI::App& app, BenchFlags& flags) {
  app.add_option("--json", flags.json, "Write the results here")->type_name("FILE");
  app.add_flag("--no-verify", flags.no_verify, "Do not check the timed variants' outputs");
  app.add_flag("--per-kernel", flags.per_kernel, "Also time each kernel");
  app.add_option("--filter", flags.filter, "Only where the case or its variant contains this");
  app.add_option("--seconds", flags.seconds, "For each timing; by default 0.1, or 1 for a model")
      ->check(CLI::Range(0.0, 3600.0));
  AddPositive(app, "--samples", flags.samples, "By default 5 to 50, as fit in --seconds");
  AddPositive(app, "--runs", flags.runs, "Runs in a sample; by default as fit in 2 ms");
}

void AddTuneFlags(CLI::App& app, CommonFlags& common, TuneFlags& flags) {
  AddCaseFlags(app, common);
  app.add_option("--tuning", common.tuning, "The file to add to; by default tessera.tuning")
      ->type_name("FILE");
  app.add_option("--effort", flags.effort, "By default normal, or exhaustive with --budget")
      ->check(CLI::IsMember({"quick", "normal", "exhaustive"}));
  app.add_option("--budget", flags.budget, "Seconds for all cases together")
      ->check(CLI::Range(0.0, 1e9));
  app.add_option("--merge", flags.merge, "Search nothing, and merge these files into the file")
      ->type_name("FILE");
}

void AddInputFlag(CLI::App& app, ModelFlags& flags) {
  AddRepeated(app, "--input", flags.inputs, "NAME=FILE",
              "A model's input, from a .npy or .pb file");
}

void AddOptimizeFlag(CLI::App& app, ModelFlags& flags) {
  app.add_flag("--no-optimize", flags.no_optimize, "Run each node of a model as it is");
}

void AddF16Flag(CLI::App& app, ModelFlags& flags) {
  app.add_flag("--f16", flags.f16, "Compute a model's f32 tensors in f16");
}

// For a subcommand that takes either cases or a model.
void AddOptionalModelFlags(CLI::App& app, ModelFlags& flags) {
  AddInputFlag(app, flags);
  AddRepeated(app, "--dim", flags.dims, "SYMBOL=N", "The size of a model's symbolic dimension");
  AddOptimizeFlag(app, flags);
}

void AddModelFlags(CLI::App& app, CommonFlags& common, ModelFlags& flags) {
  AddF16Flag(app, flags);
  AddOptimizeFlag(app, flags);
  AddTargetFlag(app, common);
  AddTuningFlag(app, common);
}

void AddRunFlags(CLI::App& app, RunFlags& flags) {
  app.add_option("MODEL", flags.model, "An ONNX file")->required();
  app.add_option("--output-dir", flags.output_dir, "Write a file for each output here")
      ->type_name("DIR");
  app.add_option("--output-format", flags.output_format, "By default npy")
      ->check(CLI::IsMember({"npy", "pb"}));
  app.add_flag("--profile", flags.profile, "Print the device time of each step's kernels");
  app.add_option("--trace", flags.trace, "Write those times for Perfetto")->type_name("FILE");
  app.add_option("--dot", flags.dot, "Write the optimised graph for Graphviz")->type_name("FILE");
}

void AddCheckFlags(CLI::App& app, CheckFlags& flags) {
  app.add_option("DIR", flags.directories, "An ONNX test directory, or a directory of them")
      ->required();
  app.add_option("--shard", flags.shard, "Part I of N of the tests, from 0")->type_name("I/N");
  app.add_option("--rtol", flags.rtol,
                 "By default that of data.json, or 1e-3; at least 2^-6 for bf16")
      ->check(CLI::NonNegativeNumber);
  app.add_option("--atol", flags.atol, "By default that of data.json, or 1e-7")
      ->check(CLI::NonNegativeNumber);
}

void AddReportCommands(CLI::App& app, ReportFlags& flags,
                       std::function<absl::StatusOr<ExitStatus>()>& selected) {
  app.require_subcommand(1);
  CLI::App& merge = *app.add_subcommand("merge", "Join shards and devices in one report");
  merge.callback([&] { selected = [&flags] { return RunReportMerge(flags); }; });
  merge
      .add_option("REPORT", flags.sources,
                  "A report's directory or its report.json; NAME=PATH names its column")
      ->required();
  merge.add_option("--report", flags.report, "Write the merged report here")
      ->type_name("DIR")
      ->required();

  CLI::App& compare = *app.add_subcommand("compare", "List what changed, and fail on a regression");
  compare.callback([&] { selected = [&flags] { return RunReportCompare(flags); }; });
  compare.add_option("OLD", flags.before, "A report's directory or its report.json")->required();
  compare.add_option("NEW", flags.after, "Another")->required();
  compare
      .add_option("--growth", flags.growth, "The factor by which an error may grow; by default 2")
      ->check(CLI::Range(1.0, 1e9));
  compare.add_option("--floor", flags.floor, "Or the share of its bound; by default 0.05")
      ->check(CLI::Range(0.0, 1.0));
  compare.add_flag("--allow-vanished", flags.allow_vanished, "NEW may lack or skip cases of OLD");
  compare.add_option("--limit", flags.limit, "Cases to print of each kind; by default 20")
      ->check(CLI::Range(0, 1000000000));
}

bool NamesModel(const CommonFlags& common) {
  return std::ranges::any_of(common.cases.words, [](const std::string& word) {
    return absl::EndsWithIgnoreCase(word, ".onnx");
  });
}

absl::Status RefuseModelFlags(const ModelFlags& model) {
  if (model.inputs.empty() && model.dims.empty() && !model.no_optimize && !model.f16)
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      "--input, --dim, --f16 and --no-optimize need a model whose name ends in .onnx");
}

absl::StatusOr<ExitStatus> RunEitherConform(const CommonFlags& common, const ModelFlags& model,
                                            const ConformFlags& flags) {
  if (NamesModel(common)) return RunModelConform(common, model, flags);
  TESSERA_RETURN_IF_ERROR(RefuseModelFlags(model));
  return RunConform(common, flags);
}

absl::StatusOr<ExitStatus> RunEitherBench(const CommonFlags& common, const ModelFlags& model,
                                          const BenchFlags& flags) {
  if (NamesModel(common)) return RunModelBench(common, model, flags);
  TESSERA_RETURN_IF_ERROR(RefuseModelFlags(model));
  return RunBench(common, flags);
}

absl::StatusOr<ExitStatus> RunEitherTune(const CommonFlags& common, const ModelFlags& model,
                                         const TuneFlags& flags) {
  if (NamesModel(common)) return RunModelTune(common, model, flags);
  TESSERA_RETURN_IF_ERROR(RefuseModelFlags(model));
  return RunTune(common, flags);
}

ExitStatus Main(int argc, char** argv) {
  CommonFlags common;
  OpsFlags ops;
  ConformFlags conform;
  BenchFlags bench;
  TuneFlags tune;
  ModelFlags model;
  RunFlags run_flags;
  CheckFlags check;
  ReportFlags report;
  std::function<absl::StatusOr<ExitStatus>()> selected;

  CLI::App app("Tessera: machine-learning operators on OpenCL.", "tessera");
  app.require_subcommand(0, 1);
  app.footer("Exit status: 0 success, 1 a mismatch, 2 bad input or no device.");
  const auto add = [&](const char* name, const char* help,
                       const decltype(selected)& run) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, help);
    command.callback([&selected, run] { selected = run; });
    command.add_option(
        "--device", common.device,
        "An index, part of a name, gpu or cpu; by default $TESSERA_DEVICE, or a GPU");
    return command;
  };
  add("devices", "List the devices and their capabilities", [&] { return RunDevices(common); });
  add("ops", "List the operators, with their types and layouts", [&] {
    return RunOps(ops);
  }).add_flag("--markdown", ops.markdown, "Print docs/operators.md, which covers every family");
  AddVariantFlags(add("emit", "Print a case's OpenCL C", [&] { return RunEmit(common); }), common);
  AddVariantFlags(add("explain", "Show which variant a case gets, why, and the others",
                      [&] { return RunExplain(common); }),
                  common);
  CLI::App& conform_app =
      add("conform", "Check cases, the suites or MODEL.onnx against the reference",
          [&] { return RunEitherConform(common, model, conform); });
  AddVariantFlags(conform_app, common);
  AddConformFlags(conform_app, conform);
  AddOptionalModelFlags(conform_app, model);
  AddF16Flag(conform_app, model);
  AddTargetFlag(*add(kConformWorker, "", [&] { return RunConformWorker(common); }).group(""),
                common);
  CLI::App& bench_app = add("bench", "Time cases, or MODEL.onnx",
                            [&] { return RunEitherBench(common, model, bench); });
  AddVariantFlags(bench_app, common);
  AddBenchFlags(bench_app, bench);
  AddOptionalModelFlags(bench_app, model);
  CLI::App& tune_app = add("tune", "Search for faster variants of cases, or of MODEL.onnx's steps",
                           [&] { return RunEitherTune(common, model, tune); });
  AddTuneFlags(tune_app, common, tune);
  AddOptionalModelFlags(tune_app, model);
  AddF16Flag(tune_app, model);
  CLI::App& run_app =
      add("run", "Run an ONNX model", [&] { return RunModel(common, model, run_flags); });
  AddInputFlag(run_app, model);
  AddRunFlags(run_app, run_flags);
  AddModelFlags(run_app, common, model);
  CLI::App& check_app = add("check", "Check ONNX models against their test data",
                            [&] { return RunCheck(common, model, check); });
  AddCheckFlags(check_app, check);
  AddModelFlags(check_app, common, model);
  AddReportCommands(*app.add_subcommand("report", "Merge or compare reports of conform"), report,
                    selected);

  try {
    app.parse(argc, argv);
    if (!selected) throw CLI::RequiredError::Subcommand(1);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? ExitStatus::kSuccess : ExitStatus::kBadInput;
  }

  // `bazel run` starts programs in a directory of its own, but paths are relative to the user's.
  const char* directory = std::getenv("BUILD_WORKING_DIRECTORY");
  if (directory != nullptr && chdir(directory) != 0) {
    PrintError(absl::StrCat("cannot enter BUILD_WORKING_DIRECTORY, ", directory));
    return ExitStatus::kBadInput;
  }
  const absl::StatusOr<ExitStatus> status = selected();
  if (!status.ok()) PrintError(status.status().message());
  DieIfInterrupted();
  return status.value_or(ExitStatus::kBadInput);
}

}  // namespace
}  // namespace tessera

int main(int argc, char** argv) { return static_cast<int>(tessera::Main(argc, argv)); }
