// A recipe says how one problem runs on a device, as plain data: its scratch tensors, and its
// kernel launches in order. An operator's Implementation writes it without touching a device, and a
// Plan then compiles it. For example, a matrix product with split-K has one temporary and two
// launches:
//
//   const Implementation gemm = ImplementationOf(Gemm());
//   const Variant variant = gemm.choose(problem, device).variant;  // Such as local:...,split=8.
//   const Recipe recipe = gemm.write(problem, device, variant).value();
//   // recipe.temporaries[0]  "partial_sums", with one matrix for each slice of the depth.
//   // recipe.launches[0]     Reads the slots "a" and "b", and writes "partial_sums".
//   // recipe.launches[1]     Adds up "partial_sums" into the slot "dst".
//
// A problem is an operator with its tensors' types and shapes. A slot is one of its named inputs
// and outputs. A variant is one way to run the problem: a family of kernels, with values for its
// tile sizes and other parameters.

#ifndef TESSERA_CL_ABI_RECIPE_H_
#define TESSERA_CL_ABI_RECIPE_H_

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cl/abi/device_info.h"
#include "cl/abi/kernel_source.h"
#include "cl/abi/window.h"
#include "core/host_tensor.h"
#include "core/ops/precision.h"
#include "core/ops/problem.h"
#include "core/ops/variant.h"
#include "core/tensor_info.h"

namespace tessera {

// The memory of a problem's slot or of a temporary, seen through `info`. The view's offset counts
// from the start of the slot's memory or of the temporary, and it may have a rank above kMaxRank.
struct TensorView {
  std::string source;
  TensorInfo info;
};

struct Temporary {
  std::string name;  // Differs from every slot's.
  TensorInfo info;
  // Owned by the Binding (a plan with its tensors set) and kept between runs. Other temporaries
  // hold nothing between runs; those that are buffers lie in the workspace, each aligned to 128
  // bytes.
  bool persistent = false;
  std::optional<HostTensor> contents;  // Of a persistent temporary.
};

struct Launch {
  enum class Phase {
    kBind,  // Once, when the plan is bound: packs constants and builds TMA descriptors.
    kRun,
  };

  KernelSource kernel;
  Phase phase = Phase::kRun;
  Window window;
  std::optional<std::array<int, 3>> local_size_hint;
  std::map<std::string, TensorView, std::less<>> tensors;  // By the kernel's names for them.
  // Neighbours among the launches of a run that have the same count form a loop, whose body runs
  // that often. The arguments stay the same, so the kernels count the rounds in a temporary.
  int64_t repeats = 1;
};

// In Winograd and FFT convolution, a result carries the rounding errors of values that are not
// among its own terms. So the error bound uses these in place of the count of its terms, the sum of
// their magnitudes, and the root of the sum of their squares. The operands are the inputs other
// than a bias. docs/reference/transforms.md derives each method's numbers.
struct TransformError {
  double roundings = 0;
  double worst_gain = 0;  // Times each operand's greatest magnitude.
  double rms_gain = 0;    // Times each operand's RMS.
};

// The arithmetic that a recipe really uses, from which its error bound follows.
struct Numerics {
  Precision precision = Precision::kFull;
  bool matrix_unit = false;  // It uses tensor cores, which truncate as they sum.
  std::optional<TransformError> transform;
  // How far two variants' results may differ, beyond one step of the output's type, for inputs of
  // -1, 0 and 1. It is 0 where all such sums are exact.
  double variation = 0;
};

struct Recipe {
  std::vector<Temporary> temporaries;
  std::vector<Launch> launches;  // None if every output is empty.
  Numerics numerics;
  // Inputs that may be the very same elements as an output. No other overlap is allowed.
  std::vector<std::string> in_place_inputs;
};

struct Choice {
  Variant variant;
  std::string reason;  // One sentence for the user.
};

// Internal: the name of each of Tessera's own implementations.
inline constexpr char kBuiltInName[] = "tessera";

// How one operator runs. The functions are pure, and need no device.
struct Implementation {
  // The heuristic of device.target. Its choice is always legal on the device, if any variant is.
  std::function<Choice(const Problem&, const DeviceInfo&)> choose;
  // The legal variants worth timing: the simplest first, then the most promising.
  std::function<std::vector<Variant>(const Problem&, const DeviceInfo&)> variants;
  // InvalidArgument for a malformed variant or one that does not apply to the problem, and
  // Unimplemented, naming the capability, if the device lacks what the problem or variant needs.
  std::function<absl::StatusOr<Recipe>(const Problem&, const DeviceInfo&, const Variant&)> write;
  // Keeps its entries in a tuning file apart from those of Tessera's kernels, and of your others.
  // If it is empty, the family of the simplest variant serves.
  std::string name;
};

}  // namespace tessera

#endif  // TESSERA_CL_ABI_RECIPE_H_
