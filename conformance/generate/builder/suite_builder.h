// Collects a suite's cases from lines of text.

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

Placement PlacementOf(AlignmentClass alignment);

// By slot, the real numbers that its integers stand for, if it holds any of up to 16 bits.
using ValueRanges = std::map<std::string, std::pair<double, double>, std::less<>>;

struct CaseOptions {
  Placement placement = Placement::kDense;
  std::optional<Variant> variant;  // In place of the line's.
  // By slot, how many of the innermost axes make up a row. The default is one.
  std::map<std::string, int, std::less<>> row_axes;
  ValueRanges value_ranges;
  bool joins_batch = false;  // That of the case before it, even if they look unlike.
};

// Neighbours with the same variant, options and kinds of tensor form a batch. A line that does not
// parse adds nothing, and fails Finish.
class SuiteBuilder {
 public:
  SuiteBuilder(DeviceInfo device, Tier tier);

  const DeviceInfo& device() const { return device_; }
  bool full() const { return tier_ == Tier::kFull; }

  void Add(absl::string_view line, const CaseOptions& options = {});

  // What the operator lists for the line's problem on a device, and what it chooses there.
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
