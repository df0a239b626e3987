// Keeps Tessera from overwriting or deleting a user's files.
//
// Each file that Tessera writes is sealed: a checksum of its contents is stored in an extended
// attribute or, on a file system that has none, in a hidden file beside it. A matching seal proves
// that Tessera wrote the file and that nobody has changed it since.

#ifndef TESSERA_CONFORMANCE_REPORT_OVERWRITE_GUARD_H_
#define TESSERA_CONFORMANCE_REPORT_OVERWRITE_GUARD_H_

#include <cstdint>
#include <filesystem>
#include <optional>

#include "absl/strings/string_view.h"

namespace tessera::conformance {

// Nothing if the file cannot be read.
std::optional<uint64_t> ChecksumOfFile(const std::filesystem::path& file);

// `place` says where the file belongs, such as its folder in a report. A seal holds only for the
// same `place`, so a copy that a user keeps elsewhere is the user's. If sealing fails, the file is
// merely never removed.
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
