#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cl/plan/plan.h"
#include "cl/runtime/device.h"
#include "core/status.h"
#include "tools/commands/commands.h"
#include "tools/io/console.h"

namespace tessera {
namespace {

void PrintField(absl::string_view name, absl::string_view value) {
  Print(absl::StrFormat("   %-14s %s", name, value));
}

absl::string_view KindName(DeviceKind kind) {
  if (kind == DeviceKind::kGpu) return "gpu";
  return kind == DeviceKind::kCpu ? "cpu" : "other";
}

std::string Describe(const absl::StatusOr<Context>& context,
                     absl::Status (*check)(const Context&)) {
  const absl::Status status = context.ok() ? check(*context) : context.status();
  return status.ok() ? "yes" : absl::StrCat("no: ", status.message());
}

void PrintCapabilities(const Device& device) {
  const DeviceInfo& info = device.info;
  PrintField("kind", KindName(info.kind));
  PrintField("target", NameOf(info.target));
  PrintField("platform", info.platform);
  PrintField("vendor", info.vendor);
  PrintField("version", info.version);
  PrintField("driver", info.driver_version);
  PrintField("compute units", absl::StrCat(info.compute_units));
  PrintField("work-group", absl::StrCat("up to ", info.max_work_group_size, " work-items"));
  PrintField("memory", absl::StrCat(info.global_memory_bytes >> 20, " MiB, up to ",
                                    info.max_allocation_bytes >> 20, " MiB in one piece; ",
                                    info.local_memory_bytes >> 10, " KiB local"));
  PrintField("native half", info.native_half ? "yes" : "no");
  PrintField("images", info.images ? absl::StrCat("up to ", info.max_image2d_width, "x",
                                                  info.max_image2d_height, ", or ",
                                                  info.max_image1d_pixels, " over a buffer")
                                   : "no");
  PrintField("2D over buffer",
             info.image_pitch_alignment > 0
                 ? absl::StrCat("rows at multiples of ", info.image_pitch_alignment, " pixels")
                 : "no");
  if (info.nvidia_compute_capability > 0) {
    PrintField("inline PTX", absl::StrCat("sm_", info.nvidia_compute_capability));
    const absl::StatusOr<Context> context = Context::Create(device);
    PrintField("mma", Describe(context, CheckAmpereInstructions));
    PrintField("wgmma and TMA", Describe(context, CheckHopperInstructions));
  }
}

}  // namespace

absl::StatusOr<ExitStatus> RunDevices(const CommonFlags& common) {
  std::vector<std::string> warnings;
  const absl::StatusOr<std::vector<Device>> devices = ListDevices(&warnings);
  PrintWarnings(warnings);
  TESSERA_RETURN_IF_ERROR(devices.status());

  const absl::StatusOr<Device> selected = SelectDevice(common.device);
  int index = 0;
  for (const Device& device : *devices) {
    const bool is_selected = selected.ok() && selected->id == device.id;
    Print(absl::StrCat(index++, ": ", device.info.name, is_selected ? " (selected)" : ""));
    PrintCapabilities(device);
  }
  TESSERA_RETURN_IF_ERROR(selected.status());
  return ExitStatus::kSuccess;
}

}  // namespace tessera
