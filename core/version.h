// The release that this is. A test holds it to bazel/version.bzl.

#ifndef TESSERA_CORE_VERSION_H_
#define TESSERA_CORE_VERSION_H_

namespace tessera {

inline constexpr char kVersion[] = "0.1.0";

}  // namespace tessera

#endif  // TESSERA_CORE_VERSION_H_
