// Proof that Tessera wrote a file and that nobody has changed it since. Without that proof, no file
// is replaced or removed.
//
// A seal is a checksum of the file's contents. It is kept in an extended attribute or, on a file
// system that has none, in a hidden file beside it.

#ifndef TESSERA_CONFORMANCE_REPORT_OVERWRITE_GUARD_H_
#define TESSERA_CONFORMANCE_REPORT_OVERWRITE_GUARD_H_

#include <cstdint>
#include <filesystem>
#include <optional>

#include "absl/strings/string_view.h"

namespace tessera::conformance {

// Nothing if the file cannot be read.
std::optional<uint64_t> ChecksumOfFile(const std::filesystem::path& file);

// A seal holds only for the same `place`, so a copy that a user keeps elsewhere is the user's. If
// sealing fails, the file is merely never removed.
void Seal(const std::filesystem::path& file, absl::string_view place = "");
// Call it before a file is replaced or removed.
void Unseal(const std::filesystem::path& file);

// False for a link, and for a file that has been made read-only.
bool IsSealed(const std::filesystem::path& file, absl::string_view place = "");

// Whether the file is absent or sealed. A copy or an older release may have left a file with no
// seal at all, and that counts too if it starts with a `signature` that only Tessera writes.
bool MayReplace(const std::filesystem::path& file, absl::string_view signature = "");

// Whether it is one of the hidden files that hold seals.
bool IsSealFile(const std::filesystem::path& file);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_REPORT_OVERWRITE_GUARD_H_
