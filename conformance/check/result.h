// The result of checking a case, and the totals of many.

#ifndef TESSERA_CONFORMANCE_CHECK_RESULT_H_
#define TESSERA_CONFORMANCE_CHECK_RESULT_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace tessera::conformance {

enum class Outcome { kPassed, kFailed, kSkipped };

absl::string_view NameOf(Outcome outcome);  // "passed", "failed", "skipped".

// The kind of a failure.
enum class Cause {
  kUnfit,  // The case proves nothing: it is vacuous, or its variant was refused.
  kWrong,  // Wrong values, a stray access, or bits that do not repeat.
  kError,  // The driver or the library returned an error.
  kCrash,
  kHang,
};

absl::string_view NameOf(Cause cause);  // "unfit", "wrong", "error", "crash", "hang".

// The output element whose error is the largest share of its bound.
struct WorstElement {
  std::string slot;
  std::vector<int64_t> index;  // Outermost first.
  double got = 0;
  double expected = 0;
  double bound = 0;  // The error that it was allowed.
};

// How long one run of a case's kernels takes on the device.
struct KernelTime {
  double us = 0;        // The fastest sample, since other work on the machine only ever adds time.
  double noise_us = 0;  // From there to the samples' upper quartile.
};

// Where an output is wrong. The output is seen as a matrix whose columns are its innermost
// dimension, and each cell covers a block of that matrix.
struct HeatMap {
  struct Cell {
    int64_t checked = 0;
    int64_t wrong = 0;
  };

  int64_t cells_per_row() const;

  int64_t rows = 0;
  int64_t columns = 0;
  int64_t block_rows = 1;
  int64_t block_columns = 1;
  std::vector<Cell> cells;  // Row-major. Empty unless values are wrong.
};

struct Result {
  std::string name;  // Given by the caller, as for a workload row; otherwise empty.
  std::string line;  // The case, with the variant that ran. Empty for a model's output.
  std::string op;
  std::string dtype;   // Of the first input, or else of dst.
  std::string family;  // Of the variant that ran.
  Outcome outcome = Outcome::kFailed;
  std::string message;  // Why it failed or was skipped, or what limits a pass.
  // The worst error of an element and the RMS error, each as a share of its bound. A share is
  // infinite for a NaN, and for a difference where none is allowed.
  double element_share = 0;
  double rms_share = 0;
  HeatMap heat_map;
  double seconds = 0;
  std::optional<double> relative_error;  // Of a model's output: the difference's norm over its own.
  // The reason that a list of known failures gives for this case. If it passed, that is unexpected.
  std::string known_failure;
  std::string shrunk_line;      // Of a failure: the smallest case found that fails too.
  std::string saved_in;         // Of a failure: its tensors and kernels, from the report's folder.
  Cause cause = Cause::kError;  // Of a failure.
  std::optional<WorstElement> worst;
  std::optional<KernelTime> time;  // Of a pass, if it was asked for.
};

// Something that a sweep is meant to reach, such as a variant or an option's value.
struct Goal {
  bool reached() const { return passed + failed > 0; }

  std::string op;
  std::string what;
  int64_t passed = 0;  // The cases that reached it and passed.
  int64_t failed = 0;
};

// With spaces between them, and in quotes where a shell needs those.
std::string ShellWords(std::span<const std::string> words);

// The program that repro commands name. A user's own tool sets it before any check.
std::string& CommandName();

// The command that checks the case again on the same data. `flags` are the run's other arguments
// on which a result depends, such as "--target" and "adreno".
std::string ReproCommand(const Result& result, uint64_t seed,
                         std::span<const std::string> flags = {},
                         const std::string& program = CommandName());
// The same, up to the case's line.
std::string ReproPrefix(uint64_t seed, std::span<const std::string> flags,
                        const std::string& program = CommandName());

// One sentence that says whether a kernel or a graph pass caused a model's first failure. Empty if
// none failed.
std::string Blame(std::span<const Result> results);

struct Summary {
  static Summary Of(std::span<const Result> results);
  void Add(Outcome outcome);
  void Add(const Result& result);  // Also counts what a list of known failures said.

  // A run in which nothing was checked proves nothing, so it is not a success.
  bool success() const { return failed == known_failures && passed + failed > 0; }
  std::string Line() const;  // "N passed, N failed, N skipped".

  int64_t passed = 0;
  int64_t failed = 0;
  int64_t skipped = 0;
  int64_t known_failures = 0;     // Among the failed.
  int64_t unexpected_passes = 0;  // Among the passed.
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_CHECK_RESULT_H_
