// The messages between the parent and its workers: requests and result records, each one line of
// JSON. The journal stores the same records.
//
// A record holds only what checking adds to the description of a case, so most are under 40 bytes.

#ifndef TESSERA_CONFORMANCE_RUNNER_PROTOCOL_H_
#define TESSERA_CONFORMANCE_RUNNER_PROTOCOL_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cl/abi/device_info.h"
#include "conformance/check/result.h"

namespace tessera::runner {

// `asked` is the case's line before it was checked. Numbers keep four digits, but for the
// time of a hang, which is its timeout.
std::string FormatRecord(size_t index, absl::string_view asked, const conformance::Result& result);

// Fills in the described result that the record names, and returns its index. A damaged record
// changes nothing.
absl::StatusOr<size_t> ApplyRecord(absl::string_view record,
                                   std::span<conformance::Result> results);

// A listing gives the described cases of a batch that was listed during the run. They have the
// indices from `first` on.
struct Listing {
  size_t batch = 0;
  size_t first = 0;
  std::vector<conformance::Result> described;
};

std::string FormatListing(size_t batch, size_t first,
                          std::span<const conformance::Result> described);
// Nothing if the line is a record, or is damaged.
std::optional<Listing> ParseListing(absl::string_view line);

// Whether the record is of a hang that was given less than `timeout_seconds`.
bool IsShorterHang(absl::string_view record, double timeout_seconds);

// In the result's line and family.
void SetVariant(const std::string& variant, conformance::Result& result);

struct Request {
  std::string line;
  uint64_t seed = 0;
  bool twice = false;
  std::string save_in;  // A directory for the case's tensors and kernels, or empty.
  bool times = false;
  double timeout_seconds = 0;  // After which the parent takes the case to hang; 0 if never.
};

std::string FormatRequest(const Request& request);
absl::StatusOr<Request> ParseRequest(absl::string_view text);

// Identifies the device that the cases were listed for. A worker's must match, or one whose Hopper
// self-test alone had failed would silently skip cases.
inline std::string DeviceKey(const DeviceInfo& device) {
  return device.name + (device.hopper_instructions ? " with Hopper instructions" : "");
}

// A worker's channel to its parent. Each of its lines starts with one of the letters below.
inline constexpr int kChannel = 3;
inline constexpr char kReady = 'R';       // Then DeviceKey.
inline constexpr char kVariant = 'V';     // Then the heuristic's choice, in case of a crash.
inline constexpr char kRecord = 'D';      // Then the record.
inline constexpr char kLastRecord = 'L';  // The same, from a worker that wants to be replaced.
inline constexpr char kFatalError = 'T';  // Then why the run cannot go on.

}  // namespace tessera::runner

#endif  // TESSERA_CONFORMANCE_RUNNER_PROTOCOL_H_
