// The mutation operators: small faults, such as an off-by-one bound or a dropped barrier, that can
// be injected into a kernel's IR. docs/internals/mutation.md lists them.

#ifndef TESSERA_CONFORMANCE_MUTATION_FAULTS_H_
#define TESSERA_CONFORMANCE_MUTATION_FAULTS_H_

#include <functional>
#include <string>
#include <vector>

#include "cl/writer/ir.h"

namespace tessera::mutation {

struct Fault {
  std::string kind;    // Such as "bound" or "barrier".
  std::string change;  // In the kernel's own words, such as "if: row < rows -> row <= rows".
  // Takes a copy of the function that the fault was found in. Its arguments stay as they are.
  std::function<void(ir::Function&)> plant;
};

// In its OpenCL C.
std::vector<Fault> FaultsOf(const ir::Function& function);
// In its inline PTX. None changes which instructions a work-item runs, if Steering allows the
// kernel. They may make a wait endless, so run them only WithBoundedWaits.
std::vector<Fault> PtxFaultsOf(const ir::Function& function);

}  // namespace tessera::mutation

#endif  // TESSERA_CONFORMANCE_MUTATION_FAULTS_H_
