// SuiteBuilder collects an operator's conformance cases, written as case lines, into batches. A
// suite is an overload of AddCases in conformance/suites:
//
//   void AddCases(const Softmax& op, SuiteBuilder& suite) {
//     suite.Add("softmax dtype=f16 src=7x100");
//     suite.Add("softmax dtype=f16 src=3x1000");  // It joins the batch of the line above.
//     suite.Add("softmax src=5x131", {.placement = Placement::kUnaligned});
//     if (suite.full()) suite.Add("softmax src=3x50257");
//   }
//
// A suite needs only the cases that take knowledge of its operator, because tiers.h derives many
// more from them. Most suites are shorter as a table: see case_table.h.

#ifndef TESSERA_CONFORMANCE_GENERATE_BUILDER_SUITE_BUILDER_H_
#define TESSERA_CONFORMANCE_GENERATE_BUILDER_SUITE_BUILDER_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cl/abi/device_info.h"
#include "conformance/generate/batch.h"
#include "conformance/generate/builder/boundary_sizes.h"
#include "conformance/generate/edit/placement.h"
#include "core/ops/case_line.h"

namespace tessera::conformance {

// The placement that keeps rows aligned as the class says.
Placement PlacementOf(AlignmentClass alignment);

// For each slot, the least and greatest real number that it should represent. A tensor of 8- or
// 16-bit integers gets the scale and zero point that span this range. Others ignore it.
using ValueRanges = std::map<std::string, std::pair<double, double>, std::less<>>;

struct CaseOptions {
  Placement placement = Placement::kDense;
  std::optional<Variant> variant;  // In place of the line's.
  // By slot, how many of the innermost axes make up a row. The default is one.
  std::map<std::string, int, std::less<>> row_axes;
  ValueRanges value_ranges;
  bool joins_batch = false;  // Always share the batch of the case before it.
};

// Consecutive cases form a batch if they have the same variant, options and kinds of tensor. A line
// that does not parse adds nothing, and makes Finish fail.
class SuiteBuilder {
 public:
  SuiteBuilder(DeviceInfo device, Tier tier);

  const DeviceInfo& device() const { return device_; }
  bool full() const { return tier_ == Tier::kFull; }

  void Add(absl::string_view line, const CaseOptions& options = {});

  // The variants that the operator lists for the line's problem on a device, and its heuristic's
  // choice among them.
  std::vector<Variant> VariantsFor(absl::string_view line, const DeviceInfo& device);
  Variant ChoiceFor(absl::string_view line, const DeviceInfo& device);
  // Whether the variant applies to the line's problem, whatever the device lacks.
  bool Applies(absl::string_view line, const Variant& variant);

  absl::StatusOr<std::vector<Batch>> Finish() &&;

 private:
  template <typename T>
  std::optional<T> ValueOrNote(absl::string_view line, absl::StatusOr<T> result);

  DeviceInfo device_;
  Tier tier_;
  std::vector<Operator> operators_;
  std::vector<Batch> batches_;
  absl::Status status_;
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_BUILDER_SUITE_BUILDER_H_
