// All steps of a layer with one stage, as a persistent kernel. The units are cut into blocks, and a
// team has a work-group for each, which keeps its weights in registers (held_weights.h). A team
// takes a few sequences at a time, and after each step its members exchange their parts of the
// state (cl/writer/exchange.h). There are as many teams as fit the device at once.
//
// One work-item evaluates the same unit of the same sequence in every step, so a step waits for
// nothing from global memory but the exchange, and a layer of one block not even for that.

#ifndef TESSERA_CL_OPS_RECURRENT_PERSISTENT_H_
#define TESSERA_CL_OPS_RECURRENT_PERSISTENT_H_

#include <optional>

#include "cl/ops/recurrent/layer.h"

namespace tessera::recurrent {

// If there are several blocks, returns a u32 that is not 0 if the outputs are left unfinished.
std::optional<TensorView> AddPersistentSteps(Layer& layer, const LayerSchedule& s,
                                             const Layer::Expression& expression);

}  // namespace tessera::recurrent

#endif  // TESSERA_CL_OPS_RECURRENT_PERSISTENT_H_
