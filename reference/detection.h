// What the operators of core/ops/detection.h compute.

#ifndef TESSERA_REFERENCE_DETECTION_H_
#define TESSERA_REFERENCE_DETECTION_H_

#include "core/ops/detection.h"
#include "reference/reference.h"
#include "reference/request.h"

namespace tessera::reference {

Expected Evaluate(const RoiAlign& op, const Request& request);
Expected Evaluate(const RoiPool& op, const Request& request);
Expected Evaluate(const CropAndResize& op, const Request& request);
Expected Evaluate(const BoxTransform& op, const Request& request);
Expected Evaluate(const PriorBoxes& op, const Request& request);
Expected Evaluate(const NonMaxSuppression& op, const Request& request);
Expected Evaluate(const GenerateProposals& op, const Request& request);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_DETECTION_H_
