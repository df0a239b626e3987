// Samples mutants, which are kernels with one injected fault, from the programs that the default
// tier runs. Nothing here runs a kernel, so the sample cannot depend on which mutants are killed.

#ifndef TESSERA_CONFORMANCE_MUTATION_MUTANTS_H_
#define TESSERA_CONFORMANCE_MUTATION_MUTANTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"

namespace tessera::mutation {

struct SizedCase {
  std::string line;
  int64_t elements = 0;  // Of all its tensors.
};

struct Mutant {
  // FAMILY/KIND/HASH. The hash is of the operator, the kernel's name and the change, less the
  // numbers that unrolling puts in it. So it outlasts edits to other lines and to the suites.
  std::string id;
  std::string change;
  std::string original;  // The program's text.
  std::string mutated;
  std::vector<SizedCase> cases;  // All of the family's that run the program, smallest first.
};

struct Population {
  std::vector<std::string> ids;  // All of them, in the seed's order. The kinds take turns.
  std::vector<Mutant> drawn;
};

// Draws the first `count` of a family's ids, and those of `wanted` that exist.
absl::StatusOr<Population> DrawMutants(const std::string& family, const DeviceInfo& device,
                                       uint64_t seed, int count,
                                       const std::vector<std::string>& wanted);

}  // namespace tessera::mutation

#endif  // TESSERA_CONFORMANCE_MUTATION_MUTANTS_H_
