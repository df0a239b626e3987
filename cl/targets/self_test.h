// Self-tests are small kernels with known results. They prove that instructions which a driver does
// not advertise really work, before planning relies on them.

#ifndef TESSERA_CL_TARGETS_SELF_TEST_H_
#define TESSERA_CL_TARGETS_SELF_TEST_H_

#include "absl/status/statusor.h"
#include "cl/abi/recipe.h"
#include "cl/writer/lowering.h"
#include "cl/writer/tensor_argument.h"
#include "core/host_tensor.h"

namespace tessera {

// A recipe of persistent temporaries alone. It passes if it builds, runs, and leaves `expected` in
// the temporary named "result".
struct SelfTest {
  Recipe recipe;
  HostTensor expected;
};

// One subgroup uses each kind of primitive, from asynchronous copies to chained MMAs. Any lowering
// must pass it.
absl::StatusOr<SelfTest> SubgroupSelfTest(const writer::Lowering& lowering);

// For writing self-tests: stores each subgroup's row of accumulator fragments, one below the other.
void StoreFragments(const writer::TensorArgument& result, const writer::Tile& sum);

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_SELF_TEST_H_
