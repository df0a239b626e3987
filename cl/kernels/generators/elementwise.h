// Runs an expression over tensors that broadcast to its output, on as few axes as their strides
// allow.

#ifndef TESSERA_CL_KERNELS_GENERATORS_ELEMENTWISE_H_
#define TESSERA_CL_KERNELS_GENERATORS_ELEMENTWISE_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "cl/abi/recipe.h"
#include "cl/kernels/recipe_writer.h"
#include "cl/writer/kernel_writer.h"

namespace tessera {

struct Elementwise {
  // From one row of each input, in its ValueType, to that row of the output.
  using Apply =
      std::function<writer::Tile(writer::KernelWriter&, const std::vector<writer::Tile>&)>;

  std::vector<TensorView> inputs;
  Apply apply;
  std::vector<Temporary> tables;  // The inputs that are not the problem's own.
  int lanes = 1;        // Above 1, the length of the last axis, of which each row holds whole runs.
  bool faults = false;  // `apply` may raise a fault, so it must see only values that occur.
};

// The same expression, with its quantized inputs dequantized first, and its result quantized for
// `dst`. Per-channel scales run along `axis`.
Elementwise WithDequantization(Elementwise e, const TensorInfo& dst, int64_t axis = 0);

struct ElementwiseSchedule {
  static std::vector<Parameter<ElementwiseSchedule>> Parameters();
  static ElementwiseSchedule For(const Problem& problem, const DeviceInfo& device);

  int width = 2;  // The elements that a work-item takes.
  // The results for all 256 values of the only input are computed once, and looked up.
  int table = 0;
};

void AddElementwise(RecipeWriter& r, const std::string& name, const Elementwise& e,
                    const TensorView& output, const ElementwiseSchedule& schedule);

// For an operator that is made of expressions: "elementwise:width=N,table=N".
Implementation ImplementAsExpressions(
    const std::function<void(RecipeWriter&, const Problem&, const ElementwiseSchedule&)>& write);

// For an operator that is one expression, into "dst". Any input may be dst itself.
Implementation ImplementAsElementwise(const std::function<Elementwise(const Problem&)>& describe);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_ELEMENTWISE_H_
