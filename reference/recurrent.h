// What the operators of core/ops/recurrent.h compute.

#ifndef TESSERA_REFERENCE_RECURRENT_H_
#define TESSERA_REFERENCE_RECURRENT_H_

#include "core/ops/recurrent.h"
#include "reference/reference.h"
#include "reference/request.h"

namespace tessera::reference {

Expected Evaluate(const Rnn& op, const Request& request);
Expected Evaluate(const Gru& op, const Request& request);
Expected Evaluate(const Lstm& op, const Request& request);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_RECURRENT_H_
