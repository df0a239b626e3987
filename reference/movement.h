// What the operators of core/ops/movement.h compute.

#ifndef TESSERA_REFERENCE_MOVEMENT_H_
#define TESSERA_REFERENCE_MOVEMENT_H_

#include "core/ops/movement.h"
#include "reference/reference.h"
#include "reference/request.h"

namespace tessera::reference {

Expected Evaluate(const Reshape& op, const Request& request);
Expected Evaluate(const Permute& op, const Request& request);
Expected Evaluate(const Slice& op, const Request& request);
Expected Evaluate(const Repeat& op, const Request& request);
Expected Evaluate(const Pad& op, const Request& request);
Expected Evaluate(const Concat& op, const Request& request);
Expected Evaluate(const Split& op, const Request& request);
Expected Evaluate(const SpaceToDepth& op, const Request& request);
Expected Evaluate(const DepthToSpace& op, const Request& request);
Expected Evaluate(const SpaceToBatch& op, const Request& request);
Expected Evaluate(const BatchToSpace& op, const Request& request);
Expected Evaluate(const ChannelShuffle& op, const Request& request);
Expected Evaluate(const Sequence& op, const Request& request);
Expected Evaluate(const Triangular& op, const Request& request);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_MOVEMENT_H_
