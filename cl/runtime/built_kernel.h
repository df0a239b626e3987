// What all Kernels of one source share: the program, what its arguments mean, and its limits.

#ifndef TESSERA_CL_RUNTIME_BUILT_KERNEL_H_
#define TESSERA_CL_RUNTIME_BUILT_KERNEL_H_

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/kernel_source.h"
#include "cl/runtime/context.h"
#include "cl/runtime/handle.h"
#include "cl/runtime/internals.h"

namespace tessera {

using LocalSize = std::array<int, 3>;

struct BuiltKernel {
  // Fails as Kernel::Create does.
  static absl::StatusOr<BuiltKernel> Create(const Context& context, const KernelSource& source,
                                            std::string digest);

  absl::StatusOr<KernelHandle> NewKernel() const;

  // The first six are the source's.
  std::string name;
  std::vector<KernelArgument> parameters;
  std::vector<std::string> faults;
  bool numbers_in_struct = false;
  bool struct_in_buffer = false;
  std::optional<LocalSize> required_local_size;
  std::string digest;
  BuiltProgram program;
  int max_work_group_size = 1;
};

// The size, halved where it is longest until it fits.
LocalSize HoldToLimits(LocalSize size, const LocalSize& max_size, int max_items);

}  // namespace tessera

#endif  // TESSERA_CL_RUNTIME_BUILT_KERNEL_H_
