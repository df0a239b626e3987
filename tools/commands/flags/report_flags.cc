#include "tools/commands/flags/report_flags.h"

#include "tools/commands/flags/add_flag.h"
#include "tools/commands/flags/flag_values.h"

namespace tessera {
namespace {

constexpr char kReportHelp[] = R"(Examples:
  tessera report merge shard0 shard1 --report all
  tessera report compare before after
  tessera report known-failures before --output known.txt)";

constexpr char kReportMergeHelp[] = R"(Examples:
  tessera report merge shard0 shard1 --report all
  tessera report merge old=before new=after --report both    # Names the columns)";

constexpr char kReportCompareHelp[] = R"(Examples:
  tessera report compare before after
  tessera report compare before after --growth 4 --allow-vanished
  tessera report compare before after --known-failures known.txt --html changes.html)";

constexpr char kReportKnownFailuresHelp[] = R"(Examples:
  tessera report known-failures before --output known.txt
  tessera conform --known-failures known.txt)";

void AddKnownFailuresFlag(CLI::App& app, std::string& path) {
  AddText(app, "--known-failures", "FILE", path, "The cases that are expected to fail");
}

void AddSourcesFlag(CLI::App& app, ReportFlags& flags) {
  app.add_option("REPORT", flags.sources, "A directory or its report.json; NAME=PATH names it")
      ->required()
      ->option_text("...");
}

void AddMergeFlags(CLI::App& app, ReportFlags& flags) {
  AddSourcesFlag(app, flags);
  AddText(app, "--report", "DIR", flags.report, "Write the merged report here")->required();
  AddKnownFailuresFlag(app, flags.known_failures);
}

void AddDraftFlags(CLI::App& app, ReportFlags& flags) {
  AddSourcesFlag(app, flags);
  AddText(app, "--output", "FILE", flags.output, "Write the draft here; by default it is printed");
}

void AddCompareFlags(CLI::App& app, ReportFlags& flags) {
  AddText(app, "OLD", " ", flags.before, "A report's directory or its report.json")->required();
  AddText(app, "NEW", " ", flags.after, "Another")->required();
  AddParsed(app, "--growth", "X", flags.growth, Number(1, 1e9),
            "The factor by which an error may grow; by default 2");
  AddParsed(app, "--floor", "X", flags.floor, Number(0, 1),
            "Or the share of its bound that it may reach; by default 0.05");
  AddParsed(app, "--slowdown", "X", flags.slowdown, Number(1, 1e9),
            "The factor by which a time may grow; by default 1.2 to 2.5, by the noise");
  AddKnownFailuresFlag(app, flags.known_failures);
  AddText(app, "--json", "FILE", flags.json, "Write all changes as JSON");
  AddText(app, "--html", "FILE", flags.html, "Write them as a page");
  app.add_flag("--allow-vanished", flags.allow_vanished, "NEW may lack or skip cases of OLD");
  AddParsed(app, "--limit", "N", flags.limit, WholeNumber(0, 1000000000),
            "Cases to print of each kind; by default 20");
}

}  // namespace

void AddCampaignFlags(CLI::App& app, CampaignFlags& flags) {
  const auto time = Time(absl::Milliseconds(1));
  AddParsed(app, "--jobs", "N", flags.jobs, WholeNumber(1, 1024),
            "Worker processes; by default one for each core");
  AddParsed(app, "--timeout", "TIME", flags.timeout_seconds, time,
            "A case that takes longer fails; by default 5m");
  app.add_flag("--twice", flags.twice, "Run each pass again, and require the same bits");
  app.add_flag("--times", flags.times, "Time the kernels of each case that passes")
      ->needs("--report")
      ->option_text(" ");
  app.add_flag("--verbose", flags.verbose, "Print every failure and every skip");
  app.add_flag("--resume", flags.resume, "Keep the results that an earlier run left in --report")
      ->needs("--report")
      ->excludes("--random")
      ->option_text(" ");
  AddKnownFailuresFlag(app, flags.known_failures);
  Heading(app, "For the suites, cases or graphs");
  AddParsed(app, "--shrink", "N", flags.shrink, WholeNumber(0, kMostRepeats),
            "Shrink and save this many; by default one of each group, and 5 or more");
  AddParsed(app, "--shrink-time", "TIME", flags.shrink_seconds, time,
            "How long to shrink each; by default 1m");
}

void AddReportCommands(CLI::App& root, ReportFlags& flags, Command& selected) {
  CLI::App& report =
      *root.add_subcommand("report", "Merge or compare reports of conform, or list their failures")
           ->footer(kReportHelp);
  AddMergeFlags(AddSubcommand(
                    report, "merge", "Join shards and devices in one report", kReportMergeHelp,
                    [&] { return RunReportMerge(flags); }, selected),
                flags);
  AddCompareFlags(AddSubcommand(
                      report, "compare", "List what changed, and fail on a regression",
                      kReportCompareHelp, [&] { return RunReportCompare(flags); }, selected),
                  flags);
  AddDraftFlags(
      AddSubcommand(
          report, "known-failures", "Draft a file of known failures from reports",
          kReportKnownFailuresHelp, [&] { return RunReportKnownFailures(flags); }, selected),
      flags);
}

}  // namespace tessera
