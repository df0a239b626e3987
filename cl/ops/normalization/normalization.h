// How the operators of core/ops/normalization.h run.

#ifndef TESSERA_CL_OPS_NORMALIZATION_NORMALIZATION_H_
#define TESSERA_CL_OPS_NORMALIZATION_NORMALIZATION_H_

#include "cl/abi/recipe.h"
#include "core/ops/normalization.h"

namespace tessera {

Implementation ImplementationOf(const Softmax& op);
Implementation ImplementationOf(const LayerNorm& op);
Implementation ImplementationOf(const RmsNorm& op);
Implementation ImplementationOf(const L2Norm& op);
Implementation ImplementationOf(const InstanceNorm& op);
Implementation ImplementationOf(const BatchNorm& op);
Implementation ImplementationOf(const FoldBatchNorm& op);
Implementation ImplementationOf(const ChannelNorm& op);
Implementation ImplementationOf(const LocalResponseNorm& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_NORMALIZATION_NORMALIZATION_H_
