// Lists or draws the cases of sweep lines for a device, and counts what is left out.
//
//   TESSERA_ASSIGN_OR_RETURN(const SweepLine line,
//                            SweepLine::Parse("gemm m=1..9 n=8 k=8 dtype=all", KnownOperators()));
//   Sweep sweep(device);
//   TESSERA_ASSIGN_OR_RETURN(const std::vector<Case> cases, sweep.CasesOf(line));

#ifndef TESSERA_CONFORMANCE_SWEEP_SWEEP_H_
#define TESSERA_CONFORMANCE_SWEEP_SWEEP_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "conformance/inputs/random.h"
#include "conformance/sweep/sweep_line.h"
#include "core/ops/case_line.h"

namespace tessera::conformance {

// The most combinations that one Sweep lists. Lines without choices do not count.
inline constexpr int64_t kMaxCombinations = 500'000;

class Sweep {
 public:
  explicit Sweep(DeviceInfo device) : device_(std::move(device)) {}

  // Fails, before any is listed, if the lines together have too many combinations.
  static absl::Status CheckSize(std::span<const SweepLine> lines);

  // The line's legal cases that this sweep has not given before. Fails if the line has a mistake,
  // or if none is legal on any device. `sample` takes the place of the line's own.
  absl::StatusOr<std::vector<Case>> CasesOf(const SweepLine& line, int64_t sample = 0);

  // One combination at random, or none if it is illegal.
  absl::StatusOr<std::optional<Case>> Draw(const SweepLine& line, Random& random);

  // Whether the device can run the case. If not, it counts as left out. Fails for a misspelt
  // variant.
  absl::StatusOr<bool> Admits(const Case& c);

  // A line for each reason, with its count, the commonest first.
  std::vector<std::string> LeftOut() const;
  int64_t left_out() const { return left_out_; }

 private:
  struct Reason {
    int64_t count = 0;
    std::string example;
  };

  using Judged = std::vector<absl::StatusOr<Case>>;  // One combination's cases, or why not.

  Judged Judge(const SweepLine& line, const std::string& words, Random* random) const;
  absl::Status Collect(const SweepLine& line, Judged judged, std::vector<Case>& cases);
  absl::Status ListAll(const SweepLine& line, std::vector<Case>& cases);
  absl::Status Sample(const SweepLine& line, int64_t count, std::vector<Case>& cases);
  // Counts a refusal, and returns a mistake.
  absl::Status LeaveOut(const absl::Status& why);

  DeviceInfo device_;
  absl::flat_hash_set<std::string> seen_;
  std::map<std::string, Reason> reasons_;  // By message, without its numbers.
  absl::Status first_illegal_;             // Of the present line.
  int64_t left_out_ = 0;
  int64_t tried_ = 0;
  bool possible_ = false;  // A case of the present line is legal, or would be on a better device.
};

// The heuristic's choice, and then the other variants that the operator lists for the problem.
absl::StatusOr<std::vector<Variant>> ListedVariants(const Problem& problem,
                                                    const DeviceInfo& device);

// The indices of `count` cases, in batches that are likely to share their programs.
std::vector<std::vector<size_t>> GroupByProgram(size_t count,
                                                absl::FunctionRef<const Case&(size_t)> at,
                                                const DeviceInfo& device);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SWEEP_SWEEP_H_
