#include "tools/commands/flags/flags.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cl/abi/device_info.h"
#include "core/status.h"
#include "core/version.h"
#include "tools/commands/flags/flag_values.h"
#include "tools/commands/flags/help.h"
#include "tools/commands/flags/usage_errors.h"
#include "tools/commands/shared/fresh_caches.h"
#include "tools/io/cases.h"
#include "tools/io/console.h"

namespace tessera {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kMostRepeats = 100000;

struct Flags {
  CommonFlags common;
  bool markdown = false;
  ConformFlags conform;
  BenchFlags bench;
  TuneFlags tune;
  RunFlags run;
  CheckFlags check;
  ReportFlags report;
};

// Sets the --help heading of the flags that are added next. CheckFlagsSuit reads it too.
void Heading(CLI::App& app, const char* heading) { app.option_defaults()->group(heading); }

CLI::Option* AddText(CLI::App& app, const char* name, const char* type, std::string& value,
                     const char* help) {
  return app.add_option(name, value, help)->option_text(type);
}

// One value each time, so that a case can follow the flag.
CLI::Option* AddRepeated(CLI::App& app, const char* name, const char* type,
                         std::vector<std::string>& values, const char* help) {
  return app.add_option(name, values, help)->allow_extra_args(false)->option_text(type);
}

template <typename T>
T ValueOrThrow(const char* flag, absl::StatusOr<T> value) {
  if (!value.ok()) throw CLI::ValidationError(flag, std::string(value.status().message()));
  return *std::move(value);
}

template <typename T, typename Parser>
CLI::Option* AddParsed(CLI::App& app, const char* name, const char* type, T& value, Parser parse,
                       const char* help) {
  const auto set = [name, &value, parse = std::move(parse)](const std::string& text) {
    value = ValueOrThrow(name, parse(text));
  };
  return app.add_option_function<std::string>(name, set, help)->option_text(type);
}

void AddTarget(CLI::App& app, CommonFlags& common) {
  std::vector<std::string> names;
  for (const Target target : AllTargets()) names.emplace_back(NameOf(target));
  AddParsed(app, "--target", "NAME", common.target, OneOf("target", names),
            "Use another family's heuristics, such as valhall or adreno");
}

void AddTypes(CLI::App& app, CommonFlags& common, const char* type, const char* help) {
  const auto set = [&common](const std::vector<std::string>& names) {
    for (const std::string& name : names)
      common.dtypes.push_back(ValueOrThrow("--dtype", ParseDataType(name)));
  };
  app.add_option_function<std::vector<std::string>>("--dtype", set, help)
      ->allow_extra_args(false)
      ->delimiter(',')
      ->option_text(type);
}

void AddTuning(CLI::App& app, CommonFlags& common) {
  AddText(app, "--tuning", "FILE", common.tuning, "Use the variants that tune stored here");
}

void AddFilter(CLI::App& app, CommonFlags& common) {
  AddText(app, "--filter", "TEXT", common.filter, "Only cases whose line or variant contains this");
}

void AddShard(CLI::App& app, Shard& shard) {
  AddParsed(app, "--shard", "I/N", shard, ParseShard, "Only part I of N, counting from 0");
}

void AddCaseArgument(CLI::App& app, CommonFlags& common, const char* help) {
  app.add_option("CASE", common.cases.words, help)->option_text("...");
  AddTarget(app, common);
  AddTypes(app, common, "T,...", "Types such as f16; for tables, by default f32,f16");
}

void AddCaseSources(CLI::App& app, CaseFlags& cases) {
  AddRepeated(app, "--cases", "FILE", cases.files, "A file with one case on each line");
  CLI::Option* tables =
      AddRepeated(app, "--workloads", "CSV", cases.workloads, "A table of layers");
  AddRepeated(app, "--rows", "NAME,...", cases.rows, "Only these rows of the tables")
      ->delimiter(',')
      ->needs(tables);
  AddParsed(app, "--max-gflop", "X", cases.max_gflop, Number(0, kInfinity),
            "Only cases with at most this much work");
}

void AddVariants(CLI::App& app, CaseFlags& cases) {
  CLI::Option* variant = AddRepeated(app, "--variant", "VARIANT", cases.variants,
                                     "Force a variant, or 'default'; repeat it for several");
  app.add_flag("--all-variants", cases.all_variants, "Each legal variant in turn")
      ->excludes(variant)
      ->option_text(" ");
}

void AddInputs(CLI::App& app, ModelFlags& model) {
  AddRepeated(app, "--input", "NAME=FILE", model.inputs, "An input, from a .npy or .pb file");
}

void AddNoOptimize(CLI::App& app, ModelFlags& model) {
  app.add_flag("--no-optimize", model.no_optimize, "Run each node as it is");
}

// Where a model may stand in place of cases, and its inputs may be random.
void AddModelSection(CLI::App& app, ModelFlags& model) {
  Heading(app, "For a model");
  AddInputs(app, model);
  AddRepeated(app, "--dim", "SYMBOL=N", model.dims, "A symbolic size, for inputs that are random");
  AddNoOptimize(app, model);
}

void AddModelOptions(CLI::App& app, CommonFlags& common) {
  AddTarget(app, common);
  AddTypes(app, common, "T", "f32, or f16 to compute the f32 tensors in f16");
  AddTuning(app, common);
  AddNoOptimize(app, common.model);
}

void AddInspectionFlags(CLI::App& app, CommonFlags& common) {
  AddCaseArgument(app, common, "Such as gemm dtype=f16 a=64x32 b=32x48");
  AddTuning(app, common);
  AddCaseSources(app, common.cases);
  AddFilter(app, common);
  AddVariants(app, common.cases);
}

void AddConformFlags(CLI::App& app, CommonFlags& common, ConformFlags& flags) {
  const auto time = Time(absl::Milliseconds(1));
  AddCaseArgument(app, common, "Cases, or MODEL.onnx; with none, the suites");
  CLI::Option* report =
      AddText(app, "--report", "DIR", flags.report, "Write the report and failures' files here");
  AddParsed(app, "--seed", "N", flags.seed, WholeNumber<uint64_t>(0, UINT64_MAX),
            "Of the data and of random cases; by default 1");

  Heading(app, "For the suites");
  AddRepeated(app, "--op", "NAME,...", flags.ops, "Only these operators")->delimiter(',');
  CLI::Option* tier =
      AddParsed(app, "--tier", "TIER", flags.tier, OneOf("tier", {"quick", "default", "full"}),
                "quick, default or full; quick unless it is given");
  CLI::Option* random = AddParsed(app, "--random", "TIME", flags.random_seconds, time,
                                  "Random cases in place of a tier, for a time such as 10m")
                            ->excludes(tier);
  AddShard(app, flags.shard);

  Heading(app, "For the suites or cases");
  AddFilter(app, common);
  AddParsed(app, "--jobs", "N", flags.jobs, WholeNumber(1, 1024),
            "Worker processes; by default one for each core");
  AddParsed(app, "--timeout", "TIME", flags.timeout_seconds, time,
            "A case that takes longer fails; by default 5m");
  app.add_flag("--twice", flags.twice, "Run each pass again, and require the same bits");
  app.add_flag("--resume", flags.resume, "Keep the results that an earlier run left in --report")
      ->needs(report)
      ->excludes(random)
      ->option_text(" ");
  AddText(app, "--known-failures", "FILE", flags.known_failures,
          "The cases that are expected to fail");
  Heading(app, "For the suites, cases or graphs");
  AddParsed(app, "--shrink", "N", flags.shrink, WholeNumber(0, kMostRepeats),
            "Shrink and save this many failures; by default 5");
  AddParsed(app, "--shrink-time", "TIME", flags.shrink_seconds, time,
            "How long to shrink each; by default 1m");
  Heading(app, "For graphs");
  AddParsed(app, "--graphs", "TIME", flags.graph_seconds, Time(absl::ZeroDuration()),
            "Random graphs in place of the suites, for a time such as 10m");

  Heading(app, "For cases");
  AddCaseSources(app, common.cases);
  AddVariants(app, common.cases);
  Heading(app, "For cases or a model");
  AddTuning(app, common);
  AddModelSection(app, common.model);
}

void AddBenchFlags(CLI::App& app, CommonFlags& common, BenchFlags& flags) {
  AddCaseArgument(app, common, "Cases, or MODEL.onnx");
  AddTuning(app, common);
  AddText(app, "--json", "FILE", flags.json, "Write the results here");
  app.add_flag("--no-verify", flags.no_verify, "Do not check the outputs");
  AddParsed(app, "--sample-time", "TIME", flags.sample_seconds,
            Time(absl::ZeroDuration(), absl::Hours(1)),
            "How long to time each; by default 0.1s, or 1s for a model");
  AddParsed(app, "--samples", "N", flags.samples, WholeNumber(1, kMostRepeats),
            "By default as many as fit that time");

  Heading(app, "For cases");
  AddCaseSources(app, common.cases);
  AddFilter(app, common);
  AddVariants(app, common.cases);
  AddParsed(app, "--runs", "N", flags.runs, WholeNumber(1, kMostRepeats),
            "Runs in a sample; by default as many as fit 2 ms");
  app.add_flag("--profile", flags.profile, "Also time each kernel");
  AddModelSection(app, common.model);
}

void AddTuneFlags(CLI::App& app, CommonFlags& common, TuneFlags& flags) {
  AddCaseArgument(app, common, "Cases, or MODEL.onnx");
  AddText(app, "--tuning", "FILE", common.tuning, "The file to add to; by default tessera.tuning");
  AddParsed(app, "--effort", "EFFORT", flags.effort,
            OneOf("effort", {"quick", "normal", "exhaustive"}),
            "quick, normal (the default) or exhaustive (with --budget)");
  AddParsed(app, "--budget", "TIME", flags.budget_seconds, Time(absl::ZeroDuration()),
            "For the whole search, such as 5m");
  app.add_option("--merge", flags.merge, "Search nothing, and add these files' entries")
      ->option_text("FILE...");

  Heading(app, "For cases");
  AddCaseSources(app, common.cases);
  AddFilter(app, common);
  AddModelSection(app, common.model);
}

void AddRunFlags(CLI::App& app, CommonFlags& common, RunFlags& flags) {
  AddText(app, "MODEL", " ", common.model.path, "An ONNX file")->required();
  AddInputs(app, common.model);
  AddText(app, "--output-dir", "DIR", flags.output_dir, "Write a file for each output here");
  AddParsed(app, "--output-format", "FORMAT", flags.output_format, OneOf("format", {"npy", "pb"}),
            "npy (the default) or pb");
  AddModelOptions(app, common);
  app.add_flag("--profile", flags.profile, "Also time each kernel");
  AddText(app, "--trace", "FILE", flags.trace, "Write those times for Perfetto");
  AddText(app, "--dot", "FILE", flags.dot, "Write the optimised graph for Graphviz");
}

void AddCheckFlags(CLI::App& app, CommonFlags& common, CheckFlags& flags) {
  app.add_option("DIR", flags.directories, "An ONNX test directory, or a directory of them")
      ->required()
      ->option_text("...");
  AddModelOptions(app, common);
  AddShard(app, flags.shard);
  AddParsed(app, "--rtol", "X", flags.rtol, Number(0, kInfinity),
            "By default that of data.json, or 1e-3; at least 2^-6 for bf16");
  AddParsed(app, "--atol", "X", flags.atol, Number(0, kInfinity),
            "By default that of data.json, or 1e-7");
}

void AddMergeFlags(CLI::App& app, ReportFlags& flags) {
  app.add_option("REPORT", flags.sources, "A directory or its report.json; NAME=PATH names it")
      ->required()
      ->option_text("...");
  AddText(app, "--report", "DIR", flags.report, "Write the merged report here")->required();
}

void AddCompareFlags(CLI::App& app, ReportFlags& flags) {
  AddText(app, "OLD", " ", flags.before, "A report's directory or its report.json")->required();
  AddText(app, "NEW", " ", flags.after, "Another")->required();
  AddParsed(app, "--growth", "X", flags.growth, Number(1, 1e9),
            "The factor by which an error may grow; by default 2");
  AddParsed(app, "--floor", "X", flags.floor, Number(0, 1),
            "Or the share of its bound that it may reach; by default 0.05");
  app.add_flag("--allow-vanished", flags.allow_vanished, "NEW may lack or skip cases of OLD");
  AddParsed(app, "--limit", "N", flags.limit, WholeNumber(0, 1000000000),
            "Cases to print of each kind; by default 20");
}

// A subcommand that checks the driver must use the compiler that is there now, and no cached
// program.
absl::StatusOr<ExitStatus> WithFreshCaches(const CommonFlags& common, const Command& run) {
  FreshCaches caches;
  if (!common.reuse_programs) TESSERA_RETURN_IF_ERROR(caches.Install());
  return run();
}

// Sets `selected` to the subcommand that parsing finds.
void AddSubcommands(CLI::App& root, Flags& flags, Command& selected) {
  CommonFlags& common = flags.common;
  const auto add_to = [&](CLI::App& parent, const char* name, const char* summary,
                          const char* examples, const Command& run) -> CLI::App& {
    return *parent.add_subcommand(name, summary)->footer(examples)->callback([&selected, run] {
      selected = run;
    });
  };
  const auto add = [&](const char* name, const char* summary, const char* examples,
                       const Command& run) -> CLI::App& {
    CLI::App& app = add_to(root, name, summary, examples, run);
    AddText(app, "--device", "DEVICE", common.device,
            "An index, part of a name, gpu or cpu; else $TESSERA_DEVICE, or a GPU");
    return app;
  };
  const auto add_checking = [&](const char* name, const char* summary, const char* examples,
                                const Command& run) -> CLI::App& {
    CLI::App& app = add(name, summary, examples, [&, run] {
      // A merge, or a timing that is not verified, checks no driver.
      if (flags.bench.no_verify || !flags.tune.merge.empty()) return run();
      return WithFreshCaches(common, run);
    });
    app.add_flag("--reuse-programs", common.reuse_programs,
                 "Trust programs that earlier runs compiled")
        ->envname("TESSERA_REUSE_PROGRAMS")
        ->option_text(" ");
    return app;
  };

  add("devices", "List the devices and their capabilities", help::kDevices,
      [&] { return RunDevices(common); });
  add("ops", "List the operators, with their types and layouts", help::kOps, [&] {
    return RunOps(flags.markdown);
  }).add_flag("--markdown", flags.markdown, "Print the whole reference, of every family");
  AddInspectionFlags(
      add("emit", "Print a case's OpenCL C", help::kEmit, [&] { return RunEmit(common); }), common);
  AddInspectionFlags(add("explain", "Show which variant a case gets, why, and the others",
                         help::kExplain, [&] { return RunExplain(common); }),
                     common);
  const auto conform = [&] { return RunConform(common, flags.conform); };
  AddConformFlags(
      add_checking("conform", "Check the suites, cases or a model against the reference",
                   help::kConform, conform),
      common, flags.conform);
  AddTarget(*add(kConformWorker, "", "", [&] { return RunConformWorker(common); }).group(""),
            common);
  const auto bench = [&] {
    return common.model.path.empty() ? RunBench(common, flags.bench)
                                     : RunModelBench(common, flags.bench);
  };
  AddBenchFlags(add_checking("bench", "Time cases or a model", help::kBench, bench), common,
                flags.bench);
  AddTuneFlags(add_checking("tune", "Search for faster variants of cases, or of a model's steps",
                            help::kTune, [&] { return RunTune(common, flags.tune); }),
               common, flags.tune);
  AddRunFlags(
      add("run", "Run an ONNX model", help::kRun, [&] { return RunModel(common, flags.run); }),
      common, flags.run);
  AddCheckFlags(add_checking("check", "Check ONNX models against their test data", help::kCheck,
                             [&] { return RunCheck(common, flags.check); }),
                common, flags.check);

  CLI::App& report =
      *root.add_subcommand("report", "Merge or compare reports of conform")->footer(help::kReport);
  AddMergeFlags(add_to(report, "merge", "Join shards and devices in one report", help::kReportMerge,
                       [&] { return RunReportMerge(flags.report); }),
                flags.report);
  AddCompareFlags(add_to(report, "compare", "List what changed, and fail on a regression",
                         help::kReportCompare, [&] { return RunReportCompare(flags.report); }),
                  flags.report);
}

// Decides what the subcommand works on (a model, cases, graphs or the suites), and checks that the
// flags suit it.
absl::Status ResolveSubject(const CLI::App& app, CommonFlags& common) {
  std::vector<std::string>& words = common.cases.words;
  const auto names_model = [](const std::string& word) {
    return absl::EndsWithIgnoreCase(word, ".onnx");
  };
  if (app.get_option_no_throw("--dim") != nullptr && std::ranges::any_of(words, names_model)) {
    if (words.size() > 1) return InvalidArgument("give one model, with no cases beside it");
    common.model.path = std::exchange(words, {}).front();
    return CheckFlagsSuit(app, "a model");
  }
  // A shell's pattern puts several files after one flag.
  CaseFlags& cases = common.cases;
  if (cases.files.empty() != cases.workloads.empty()) {
    std::ranges::copy_if(words,
                         std::back_inserter(cases.files.empty() ? cases.workloads : cases.files),
                         LooksLikePath);
    std::erase_if(words, LooksLikePath);
  }
  const bool sweeps = app.get_name() == "conform" && common.cases.empty();
  if (sweeps && app.count("--graphs") > 0) return CheckFlagsSuit(app, "graphs");
  return CheckFlagsSuit(app, sweeps ? "the suites" : "cases");
}

Command Printing(const std::string& text) {
  return [text] {
    Print(absl::StripTrailingAsciiWhitespace(text));
    return ExitStatus::kSuccess;
  };
}

}  // namespace

absl::StatusOr<Command> ParseCommand(int argc, char** argv) {
  CLI::App app("Tessera: machine-learning operators on OpenCL.", "tessera");
  app.require_subcommand(0, 1)->footer(help::kTessera);
  app.set_version_flag("--version", absl::StrCat("tessera ", kVersion), "Print the version");
  const auto flags = std::make_shared<Flags>();
  Command selected;
  AddSubcommands(app, *flags, selected);

  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForVersion& version) {
    return Printing(version.what());
  } catch (const CLI::ParseError& error) {
    TESSERA_RETURN_IF_ERROR(CheckNoLeftovers(app, app));
    if (error.get_exit_code() == 0) return Printing(app.help());
    return InvalidArgument(error.what());
  }
  if (!selected) {
    PrintRelayed(app.help() + "\n");
    return InvalidArgument("a subcommand is required");
  }
  TESSERA_RETURN_IF_ERROR(ResolveSubject(*app.get_subcommands().front(), flags->common));
  // It refers to the flags, and so must keep them.
  return Command([flags, selected] { return selected(); });
}

}  // namespace tessera
