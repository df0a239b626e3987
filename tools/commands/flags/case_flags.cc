#include "tools/commands/flags/case_flags.h"

#include "tools/commands/flags/add_flag.h"
#include "tools/commands/flags/flag_values.h"

namespace tessera {
namespace {

constexpr int kMostDrawn = 100'000;

}  // namespace

void AddShard(CLI::App& app, Shard& shard) {
  AddParsed(app, "--shard", "I/N", shard, ParseShard, "Only part I of N, counting from 0");
}

void AddFilter(CLI::App& app, CaseFlags& cases) {
  AddRepeated(app, "--filter", "PATTERN", cases.filters,
              "Only lines with this text, or words like '*_storage=image*'; may repeat");
  AddRepeated(app, "--exclude", "PATTERN", cases.excludes, "Leave out such lines; may repeat");
}

void AddList(CLI::App& app, CaseFlags& cases) {
  app.add_flag("--list", cases.list, "Print the cases' lines, or a model's steps, and stop")
      ->option_text(" ");
}

void AddDraw(CLI::App& app, CaseFlags& cases) {
  CLI::Option* draw = AddParsed(app, "--draw", "N", cases.draw, WholeNumber(1, kMostDrawn),
                                "Only N cases, drawn at random from the lines in turn");
  AddParsed(app, "--seed", "N", cases.draw_seed, WholeNumber<uint64_t>(0, UINT64_MAX),
            "Of that draw; by default 1")
      ->needs(draw);
  AddRepeated(app, "--op", "NAME,...", cases.ops, "Only these operators")->delimiter(',');
}

void AddCaseSources(CLI::App& app, CaseFlags& cases) {
  AddRepeated(app, "--cases", "FILE", cases.files, "A file of case lines or sweep lines");
  CLI::Option* tables =
      AddRepeated(app, "--workloads", "CSV", cases.workloads, "A table of layers");
  AddRepeated(app, "--rows", "NAME,...", cases.rows, "Only these rows of the tables")
      ->delimiter(',')
      ->needs(tables);
  AddParsed(app, "--max-gflop", "X", cases.max_gflop, Number(0, kInfinity),
            "Only cases with at most this much work");
  AddParsed(app, "--min-mib", "X", cases.min_mib, Number(0, kInfinity),
            "Only cases that move at least so many MiB");
  AddParsed(app, "--max-mib", "X", cases.max_mib, Number(0, kInfinity), "Or at most so many");
}

void AddVariants(CLI::App& app, CaseFlags& cases) {
  CLI::Option* variant = AddRepeated(app, "--variant", "VARIANT", cases.variants,
                                     "Force a variant, or 'default'; repeat it for several");
  app.add_flag("--all-variants", cases.all_variants, "Each legal variant in turn")
      ->excludes(variant)
      ->option_text(" ");
}

void AddSelectionFlags(CLI::App& app, SelectionFlags& flags) {
  Heading(app, "For the suites");
  CLI::Option* tier =
      AddParsed(app, "--tier", "TIER", flags.tier, OneOf("tier", {"quick", "default", "full"}),
                "quick, default or full; quick unless it is given");
  Heading(app, "For the suites or cases");
  AddRepeated(app, "--op", "NAME,...", flags.ops, "Only these operators")->delimiter(',');
  AddParsed(app, "--random", "TIME", flags.random_seconds, Time(absl::Milliseconds(1)),
            "Draw cases at random, for a time such as 10m")
      ->excludes(tier);
  AddShard(app, flags.shard);
}

}  // namespace tessera
