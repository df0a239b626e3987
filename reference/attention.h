// What the operators of core/ops/attention.h compute.

#ifndef TESSERA_REFERENCE_ATTENTION_H_
#define TESSERA_REFERENCE_ATTENTION_H_

#include "core/ops/attention.h"
#include "reference/reference.h"
#include "reference/request.h"

namespace tessera::reference {

Expected Evaluate(const Attention& op, const Request& request);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_ATTENTION_H_
