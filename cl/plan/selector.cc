#include "cl/plan/selector.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "cl/runtime/internals.h"

namespace tessera {
namespace {

// Only a few next best variants are tried. Each costs a build, and similar ones mostly fail alike.
constexpr int kRunnersUp = 3;

int64_t LargestGroup(const Recipe& recipe) {
  int64_t largest = 1;
  for (const Launch& launch : recipe.launches) {
    if (const auto& size = launch.kernel.required_local_size)
      largest = std::max(largest, int64_t{(*size)[0]} * (*size)[1] * (*size)[2]);
  }
  return largest;
}

// Another variant cannot help with a wrong request, or with a driver that is out of order.
bool IsRefusal(const absl::Status& status) {
  return absl::IsUnimplemented(status) || IsBuildFailure(status);
}

// The device as it would be with ever fewer of the features that compilers may get wrong.
std::vector<DeviceInfo> PlainerDevices(DeviceInfo device) {
  std::vector<DeviceInfo> devices;
  if (std::exchange(device.hopper_instructions, false)) devices.push_back(device);
  const bool ptx = std::exchange(device.nvidia_compute_capability, 0) > 0;
  const bool half = std::exchange(device.native_half, false);
  const auto dots = std::erase_if(device.extensions, [](const std::string& extension) {
    return absl::StrContains(extension, "dot_product");
  });
  if (ptx || half || dots > 0) devices.push_back(device);
  return devices;
}

class Selector {
 public:
  Selector(DeviceInfo device, const Problem& problem, const Implementation& implementation,
           absl::FunctionRef<absl::Status(const Recipe&)> accept, Selection& selection)
      : device_(std::move(device)),
        problem_(problem),
        implementation_(implementation),
        accept_(accept),
        selection_(selection) {}

  absl::Status Select(const PlanOptions& options) {
    if (options.variant.has_value())
      return Try(device_, Choice{*options.variant, "The caller forced it."});
    if (options.tuning != nullptr) {
      absl::Status tuned = TryTuned(*options.tuning, options.nearby_tuning);
      // Unavailable: it waits for its kernels to be built.
      if (tuned.ok() || absl::IsUnavailable(tuned)) return tuned;
    }
    device_.weigh_launches |= options.weigh_launches;
    absl::Status status = Try(device_, std::nullopt);
    if (!IsRefusal(status) || options.strict) return status;
    const Variant refused = implementation_.choose(problem_, device_).variant;
    if (const absl::Status other = TryOthers(refused); !other.ok())
      return IsRefusal(other) || absl::IsInvalidArgument(other) ? status : other;
    // A build log can be long.
    Warn("heuristic's", refused, status.message().substr(0, status.message().find(":\n")));
    return absl::OkStatus();
  }

 private:
  // The given choice, or else the heuristic's. A kernel's own limit on its work-group is known only
  // once it is built, so each refusal is answered with the same request for a smaller device.
  absl::Status Try(DeviceInfo device, const std::optional<Choice>& given) {
    for (absl::Status first;;) {
      const Choice choice = given.has_value() ? *given : implementation_.choose(problem_, device);
      absl::StatusOr<Recipe> recipe = implementation_.write(problem_, device, choice.variant);
      if (!recipe.ok()) return first.ok() ? recipe.status() : first;
      selection_.recipe = *std::move(recipe);
      selection_.variant = choice.variant;
      selection_.reason = choice.reason;
      if (!first.ok()) {
        absl::StrAppend(&selection_.reason, " The driver allows its kernels work-groups of ",
                        device.max_work_group_size, ".");
      }
      absl::Status status = accept_(selection_.recipe);
      if (!absl::IsUnimplemented(status) || IsBuildFailure(status)) return status;
      first.Update(status);
      const int64_t largest = LargestGroup(selection_.recipe);
      if (largest == 1 || largest > device.max_work_group_size) return first;
      device.max_work_group_size = static_cast<int>(std::bit_floor<uint64_t>(largest - 1));
    }
  }

  absl::Status TryOthers(const Variant& refused) {
    std::vector<std::pair<DeviceInfo, std::optional<Choice>>> attempts;
    const std::vector<Variant> variants = implementation_.variants(problem_, device_);
    for (size_t i = 1; i < variants.size() && attempts.size() < kRunnersUp; ++i) {
      if (variants[i] == refused) continue;
      attempts.emplace_back(device_,
                            Choice{variants[i], "It is the next best that the device takes."});
    }
    const std::vector<DeviceInfo> plainer = PlainerDevices(device_);
    for (const DeviceInfo& device : plainer) attempts.emplace_back(device, std::nullopt);
    if (!variants.empty()) {
      DeviceInfo plainest = plainer.empty() ? device_ : plainer.back();
      attempts.emplace_back(
          std::move(plainest),
          Choice{variants.front(), "It is the simplest, and the device refused the others."});
    }
    absl::Status status = Unimplemented("there is no other variant");
    for (const auto& [device, choice] : attempts) {
      status = Try(device, choice);
      if (!IsRefusal(status) && !absl::IsInvalidArgument(status)) break;
    }
    return status;
  }

  void Warn(absl::string_view origin, const Variant& variant, absl::string_view why) {
    selection_.warnings.push_back(absl::StrCat(problem_.op().name(), ": passed over the ", origin,
                                               " variant ", FormatVariant(variant), ": ", why));
  }

  absl::Status TryTuned(const TuningTable& table, bool or_nearby) {
    const TuningEntry* entry = table.Find(device_, problem_, &implementation_);
    if (entry == nullptr) {
      if (const TuningEntry* stale = table.FindStale(device_, problem_, &implementation_)) {
        Warn("tuned", stale->variant,
             absl::StrCat("it is stale: it was measured with driver ", stale->driver,
                          ", and this is ", device_.driver_version));
      }
      selection_.warnings.insert(selection_.warnings.end(), table.warnings().begin(),
                                 table.warnings().end());
      entry = or_nearby ? table.FindNearby(device_, problem_, &implementation_) : nullptr;
      if (entry == nullptr) return absl::NotFoundError("it was not tuned");
      return Try(device_, Choice{entry->variant, "The tuning file has it for nearby sizes."});
    }
    absl::Status status = Try(
        device_,
        Choice{entry->variant, "The tuning file has it as the fastest on this device and driver."});
    if (!status.ok()) Warn("tuned", entry->variant, status.message());
    return status;
  }

  DeviceInfo device_;
  const Problem& problem_;
  const Implementation& implementation_;
  absl::FunctionRef<absl::Status(const Recipe&)> accept_;
  Selection& selection_;
};

}  // namespace

absl::Status Select(const DeviceInfo& device, const Problem& problem,
                    const Implementation& implementation, const PlanOptions& options,
                    absl::FunctionRef<absl::Status(const Recipe&)> accept, Selection& selection) {
  return Selector(device, problem, implementation, accept, selection).Select(options);
}

}  // namespace tessera
