// What the operators of core/ops/winograd.h compute.

#ifndef TESSERA_REFERENCE_WINOGRAD_H_
#define TESSERA_REFERENCE_WINOGRAD_H_

#include "core/ops/winograd.h"
#include "reference/reference.h"
#include "reference/request.h"

namespace tessera::reference {

Expected Evaluate(const WinogradInput& op, const Request& request);
Expected Evaluate(const WinogradFilter& op, const Request& request);
Expected Evaluate(const WinogradOutput& op, const Request& request);

}  // namespace tessera::reference

#endif  // TESSERA_REFERENCE_WINOGRAD_H_
