// What a driver calls a device, cut into words by which a TargetProfile can recognise it.

#ifndef TESSERA_CL_TARGETS_DEVICE_NAMES_H_
#define TESSERA_CL_TARGETS_DEVICE_NAMES_H_

#include <initializer_list>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "cl/abi/device_info.h"

namespace tessera {

// Lower-case runs of letters and digits: "Mali-G52 r1p0" is mali, g52, r1p0.
class NameWords {
 public:
  explicit NameWords(absl::string_view text);

  bool HasAny(std::initializer_list<absl::string_view> wanted) const;
  // Whether a word is `prefix` and then a digit.
  bool HasModel(absl::string_view prefix) const;

 private:
  std::vector<std::string> words_;
};

struct DeviceNames {
  explicit DeviceNames(const DeviceInfo& device);

  std::string vendor;
  NameWords name;
  // Of the name, the vendor and the version. Some drivers name only a chip, and others give only
  // themselves as the vendor.
  NameWords all;
};

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_DEVICE_NAMES_H_
