// How the operators of core/ops/detection.h run.

#ifndef TESSERA_CL_OPS_DETECTION_DETECTION_H_
#define TESSERA_CL_OPS_DETECTION_DETECTION_H_

#include "cl/abi/recipe.h"
#include "core/ops/detection.h"

namespace tessera {

Implementation ImplementationOf(const RoiAlign& op);
Implementation ImplementationOf(const RoiPool& op);
Implementation ImplementationOf(const CropAndResize& op);
Implementation ImplementationOf(const BoxTransform& op);
Implementation ImplementationOf(const PriorBoxes& op);
Implementation ImplementationOf(const NonMaxSuppression& op);
Implementation ImplementationOf(const GenerateProposals& op);

}  // namespace tessera

#endif  // TESSERA_CL_OPS_DETECTION_DETECTION_H_
