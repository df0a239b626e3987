// A bundle is one program that holds several kernels. Much of a build is spent before the compiler
// reaches any kernel: half of it, on pocl.

#ifndef TESSERA_CL_RUNTIME_BUNDLE_H_
#define TESSERA_CL_RUNTIME_BUNDLE_H_

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "cl/abi/kernel_source.h"

namespace tessera {

using Bundle = std::vector<const KernelSource*>;

// Each distinct source is in one bundle, alone if its text could affect others. There are about
// `wanted` bundles, or more if they would be large.
std::vector<Bundle> SplitIntoBundles(std::span<const KernelSource> sources, size_t wanted);

// The text, options and edits of the bundle's program.
KernelSource SourceOf(const Bundle& bundle);
std::string NameInBundle(const KernelSource& source);

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_BUNDLE_H_
