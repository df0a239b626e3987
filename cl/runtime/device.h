// Finding OpenCL devices and describing them.

#ifndef TESSERA_CL_RUNTIME_DEVICE_H_
#define TESSERA_CL_RUNTIME_DEVICE_H_

#include <CL/cl.h>

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cl/abi/device_info.h"

namespace tessera {

struct Device {
  cl_device_id id = nullptr;
  DeviceInfo info;
};

absl::StatusOr<Device> DescribeDevice(cl_device_id id);

// Every available device, in the order of the platforms. A platform or device that fails to answer
// is left out, and described in `warnings`. NotFound, with advice, if nothing is left.
absl::StatusOr<std::vector<Device>> ListDevices(std::vector<std::string>* warnings = nullptr);

// The index in `devices` that `selector` names: an index, "gpu", "cpu", or part of the name of a
// device, its vendor or its platform, in any case. Of several matches the first GPU wins, and else
// the first. The empty selector matches all. NotFound lists the devices.
absl::StatusOr<int> MatchDevice(std::span<const Device> devices, absl::string_view selector);

// ListDevices, then MatchDevice. An empty selector stands for $TESSERA_DEVICE.
absl::StatusOr<Device> SelectDevice(absl::string_view selector = "");

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_DEVICE_H_
