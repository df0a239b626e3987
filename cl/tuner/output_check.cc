#include "cl/tuner/output_check.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cl/runtime/internals.h"
#include "cl/tuner/scratch.h"
#include "core/status.h"

namespace tessera {
namespace {

// An epilogue works in f32, where terms as large as the largest output may cancel.
constexpr double kEpilogueError = 0x1p-20;

// A dropped product changes a sum by 1, which no allowance may hide.
constexpr double kMostTransformError = 0.5;

// For inputs of magnitude 1 at most. The worst-case bound would hide real faults, so this is many
// standard deviations.
double Allowance(const Numerics& numerics) {
  if (!numerics.transform.has_value()) return numerics.variation;
  constexpr double kDeviations = 16;
  const double unit = numerics.precision == Precision::kFull ? 0x1p-24 : 0x1p-11;
  return kDeviations * unit * std::sqrt(numerics.transform->roundings) *
         numerics.transform->rms_gain;
}

double UnitInLastPlace(DataType type) {
  if (type == DataType::kBF16) return 0x1p-7;
  return type == DataType::kF16 ? 0x1p-10 : 0x1p-23;
}

absl::StatusOr<HostTensors> RunAndDownload(const Plan& plan, const Tensors& tensors) {
  // Made-up data may hold a zero divisor, for which every variant still gives the same result.
  const ErrorScope error_scope(plan.context(), ErrorScope::Faults::kIgnore);
  TESSERA_ASSIGN_OR_RETURN(const Binding binding, plan.Bind(tensors));
  TESSERA_RETURN_IF_ERROR(binding.Run());
  HostTensors outputs;
  for (const std::string& slot : plan.problem().outputs()) {
    TESSERA_ASSIGN_OR_RETURN(outputs[slot], tensors.at(slot).Download());
  }
  return outputs;
}

absl::Status Compare(const std::string& slot, const HostTensor& actual, const HostTensor& expected,
                     double allowance) {
  double relative = 0;
  double absolute = 0;
  if (IsFloat(expected.dtype())) {
    relative = UnitInLastPlace(expected.dtype());
    for (int64_t i = 0; i < expected.elements(); ++i) {
      const double value = std::abs(expected.Get(i));
      if (std::isfinite(value)) absolute = std::max(absolute, kEpilogueError * value);
    }
    absolute += allowance;
  } else if (allowance > 0) {
    absolute = 1;
  }
  for (int64_t i = 0; i < expected.elements(); ++i) {
    const double got = actual.Get(i);
    const double want = expected.Get(i);
    const double bound = std::isfinite(want) ? relative * std::abs(want) + absolute : 0;
    if (got == want || std::abs(got - want) <= bound) continue;
    if (std::isnan(got) && std::isnan(want)) continue;
    return absl::DataLossError(absl::StrCat("element ", i, " of ", slot, " is ", got,
                                            ", but the simplest variant gives ", want));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OutputCheck> OutputCheck::Create(const Plan& trusted) {
  TESSERA_ASSIGN_OR_RETURN(
      Tensors tensors, ScratchTensors(trusted.context(), trusted.problem(), ScratchData::kExact));
  TESSERA_ASSIGN_OR_RETURN(HostTensors expected, RunAndDownload(trusted, tensors));
  return OutputCheck(std::move(tensors), std::move(expected), Allowance(trusted.numerics()));
}

absl::Status OutputCheck::Check(const Plan& plan) const {
  // Each element starts as the complement of its right value, so one that is not written shows.
  for (const auto& [slot, expected] : expected_) {
    std::vector<std::byte> poison(expected.bytes().begin(), expected.bytes().end());
    for (std::byte& byte : poison) byte = ~byte;
    TESSERA_RETURN_IF_ERROR(tensors_.at(slot).UploadBytes(poison));
  }
  TESSERA_ASSIGN_OR_RETURN(const HostTensors actual, RunAndDownload(plan, tensors_));
  const double error = expected_error_ + Allowance(plan.numerics());
  for (const auto& [slot, expected] : expected_) {
    absl::Status status =
        Compare(slot, actual.at(slot), expected, std::min(error, kMostTransformError));
    if (status.ok()) continue;
    if (error <= kMostTransformError) return status;
    return Unimplemented("it is too inexact to check: ", status.message());
  }
  return absl::OkStatus();
}

}  // namespace tessera
