#include "cl/ops/conv3d/conv3d.h"

#include "cl/ops/convolution/dispatch.h"
#include "cl/ops/convolution/operators.h"

namespace tessera {

Implementation ImplementationOf(const Conv3d& /*op*/) {
  return Implement(
      [](const Problem& problem) { return Whole(convolution::Describe<Conv3d>(problem)); },
      convolution::CommonMethods());
}

}  // namespace tessera
