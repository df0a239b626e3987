// How the operators of core/ops/movement.h run.

#ifndef TESSERA_CL_OPS_MOVEMENT_MOVEMENT_H_
#define TESSERA_CL_OPS_MOVEMENT_MOVEMENT_H_

#include "cl/abi/recipe.h"
#include "core/ops/movement.h"

namespace tessera {

Implementation ImplementationOf(const Reshape& op);
Implementation ImplementationOf(const Permute& op);
Implementation ImplementationOf(const Slice& op);
Implementation ImplementationOf(const Repeat& op);
Implementation ImplementationOf(const Pad& op);
Implementation ImplementationOf(const Concat& op);
Implementation ImplementationOf(const Split& op);
Implementation ImplementationOf(const SpaceToDepth& op);
Implementation ImplementationOf(const DepthToSpace& op);
Implementation ImplementationOf(const SpaceToBatch& op);
Implementation ImplementationOf(const BatchToSpace& op);
Implementation ImplementationOf(const ChannelShuffle& op);
Implementation ImplementationOf(const Sequence& op);
Implementation ImplementationOf(const Triangular& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_MOVEMENT_MOVEMENT_H_
