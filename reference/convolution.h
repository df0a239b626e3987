// What the operators of core/ops/convolution.h compute.

#ifndef TESSERA_REFERENCE_CONVOLUTION_H_
#define TESSERA_REFERENCE_CONVOLUTION_H_

#include "core/ops/convolution.h"
#include "reference/reference.h"
#include "reference/request.h"

namespace tessera::reference {

Expected Evaluate(const Conv2d& op, const Request& request);
Expected Evaluate(const DepthwiseConv2d& op, const Request& request);
Expected Evaluate(const TransposedConv2d& op, const Request& request);
Expected Evaluate(const Conv3d& op, const Request& request);
Expected Evaluate(const TransposedConv3d& op, const Request& request);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_CONVOLUTION_H_
