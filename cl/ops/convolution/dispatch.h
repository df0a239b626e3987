// Chooses among the convolution algorithms (method.h), and turns them into an operator's
// Implementation.

#ifndef TESSERA_CL_OPS_CONVOLUTION_DISPATCH_H_
#define TESSERA_CL_OPS_CONVOLUTION_DISPATCH_H_

#include <functional>
#include <vector>

#include "cl/ops/convolution/method.h"

namespace tessera::convolution {

// `describe` gives the convolutions that make up a problem, none with an empty output. They all run
// with one variant, chosen for the first. `methods` must include the direct one.
Implementation Implement(
    const std::function<absl::StatusOr<std::vector<Convolution>>(const Problem&)>& describe,
    const std::vector<Method>& methods);

}  // namespace tessera::convolution

#endif  // TESSERA_CL_OPS_CONVOLUTION_DISPATCH_H_
