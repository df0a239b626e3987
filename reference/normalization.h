// What the operators of core/ops/normalization.h compute.

#ifndef TESSERA_REFERENCE_NORMALIZATION_H_
#define TESSERA_REFERENCE_NORMALIZATION_H_

#include "core/ops/normalization.h"
#include "reference/reference.h"
#include "reference/request.h"

namespace tessera::reference {

Expected Evaluate(const Softmax& op, const Request& request);
Expected Evaluate(const LayerNorm& op, const Request& request);
Expected Evaluate(const RmsNorm& op, const Request& request);
Expected Evaluate(const L2Norm& op, const Request& request);
Expected Evaluate(const InstanceNorm& op, const Request& request);
Expected Evaluate(const BatchNorm& op, const Request& request);
Expected Evaluate(const FoldBatchNorm& op, const Request& request);
Expected Evaluate(const ChannelNorm& op, const Request& request);
Expected Evaluate(const LocalResponseNorm& op, const Request& request);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_NORMALIZATION_H_
