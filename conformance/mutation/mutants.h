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

struct Draw {
  std::string family;
  bool ptx = false;  // Whether the faults are in inline PTX, or else in OpenCL C.
  std::vector<uint64_t> seeds;
  int count = 0;                    // The first so many ids of each seed are drawn,
  std::vector<std::string> wanted;  // and those of these that exist.
};

struct Population {
  std::vector<std::string> ids;  // All of them, in the seed's order. The kinds take turns.
  std::vector<Mutant> drawn;
};

// One for each seed. Most of the time goes into listing the tier, which the seeds share.
absl::StatusOr<std::vector<Population>> DrawMutants(const Draw& draw, const DeviceInfo& device);

}  // namespace tessera::mutation

#endif  // TESSERA_CONFORMANCE_MUTATION_MUTANTS_H_
