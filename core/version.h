// Tessera's version. A test checks that bazel/version.bzl agrees.

#ifndef TESSERA_CORE_VERSION_H_
#define TESSERA_CORE_VERSION_H_

namespace tessera {

inline constexpr char kVersion[] = "0.1.0";

}  // namespace tessera

#endif  // TESSERA_CORE_VERSION_H_
