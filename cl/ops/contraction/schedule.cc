#include "cl/ops/contraction/schedule.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::contraction {
namespace {

constexpr std::array<absl::string_view, 8> kFamilyNames = {
    "native", "reshaped_rhs", "reshaped", "skinny", "local", "matrix_portable", "mma", "wgmma"};

struct Parameter {
  bool BelongsTo(Family family) const { return family >= first && family <= last; }

  absl::string_view name;
  int Schedule::*field;
  int min;
  int max;
  Family first;  // The families that have it, in the enumeration's order.
  Family last;
  bool always_shown = false;
};

using enum Family;

constexpr auto kParameters = std::to_array<Parameter>({
    {"m0", &Schedule::m0, 1, 16, kNative, kLocal, true},
    {"n0", &Schedule::n0, 1, 16, kNative, kLocal, true},
    {"k0", &Schedule::k0, 1, 16, kNative, kSkinny, true},
    {"dot", &Schedule::dot, 0, 1, kNative, kSkinny},
    {"local_m", &Schedule::local_m, 0, 256, kNative, kReshaped},
    {"local_n", &Schedule::local_n, 0, 256, kNative, kReshaped},
    {"lanes", &Schedule::lanes, 1, 256, kSkinny, kSkinny, true},
    {"v0", &Schedule::v0, 1, 16, kReshaped, kReshaped},
    {"lhs_interleave", &Schedule::lhs_interleave, 0, 1, kReshaped, kReshaped},
    {"lhs_transpose", &Schedule::lhs_transpose, 0, 1, kReshaped, kReshaped},
    {"h0", &Schedule::h0, 1, 16, kReshapedRhs, kReshaped},
    {"rhs_interleave", &Schedule::rhs_interleave, 0, 1, kReshapedRhs, kReshaped},
    {"rhs_transpose", &Schedule::rhs_transpose, 0, 1, kReshapedRhs, kReshaped},
    {"rhs_image", &Schedule::rhs_image, 0, 1, kReshapedRhs, kReshaped},
    {"m", &Schedule::m, 8, 256, kLocal, kWgmma, true},
    {"n", &Schedule::n, 8, 256, kLocal, kWgmma, true},
    {"k", &Schedule::k, 4, 128, kLocal, kWgmma, true},
    {"warps_m", &Schedule::warps_m, 1, 16, kMatrixPortable, kWgmma, true},
    {"warps_n", &Schedule::warps_n, 1, 8, kMatrixPortable, kMma, true},
    {"stages", &Schedule::stages, 2, 16, kMatrixPortable, kWgmma, true},
    {"staged_store", &Schedule::staged_store, 0, 8, kMatrixPortable, kWgmma},
    {"resident", &Schedule::resident, 1, 8, kLocal, kWgmma},
    {"band", &Schedule::band, 1, 64, kLocal, kWgmma},
    {"pack_a", &Schedule::pack_a, 0, 1, kSkinny, kWgmma},
    {"pack_b", &Schedule::pack_b, 0, 1, kSkinny, kWgmma},
    {"split", &Schedule::split, 1, 1024, kNative, kWgmma},
});

absl::Status UnknownParameter(const Variant& variant, Family family, const std::string& name) {
  std::vector<absl::string_view> known;
  for (const Parameter& parameter : kParameters) {
    if (parameter.BelongsTo(family)) known.push_back(parameter.name);
  }
  return InvalidArgument("the family ", variant.family, " has no parameter ", Quote(name),
                         "; it has ", absl::StrJoin(known, ", "));
}

}  // namespace

Variant ToVariant(const Schedule& schedule) {
  Variant variant{std::string(kFamilyNames[static_cast<size_t>(schedule.family)])};
  for (const Parameter& parameter : kParameters) {
    const int value = schedule.*parameter.field;
    if (parameter.BelongsTo(schedule.family) &&
        (parameter.always_shown || value != Schedule{}.*parameter.field)) {
      variant.parameters.emplace(parameter.name, value);
    }
  }
  return variant;
}

absl::StatusOr<Schedule> ToSchedule(const Variant& variant) {
  const auto* family = std::ranges::find(kFamilyNames, absl::string_view(variant.family));
  if (family == kFamilyNames.end()) {
    return InvalidArgument("there is no family ", Quote(variant.family), "; there are ",
                           absl::StrJoin(kFamilyNames, ", "));
  }
  Schedule schedule{.family = static_cast<Family>(family - kFamilyNames.begin())};
  for (const auto& [name, value] : variant.parameters) {
    const auto* parameter =
        std::ranges::find(kParameters, absl::string_view(name), &Parameter::name);
    if (parameter == kParameters.end() || !parameter->BelongsTo(schedule.family)) {
      return UnknownParameter(variant, schedule.family, name);
    }
    if (value < parameter->min || value > parameter->max) {
      return InvalidArgument(name, " is ", value, " but must be from ", parameter->min, " to ",
                             parameter->max);
    }
    schedule.*parameter->field = value;
  }
  return schedule;
}

}  // namespace tessera::contraction
