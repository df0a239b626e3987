// A program is a model in any file format, as segments and the control flow between them. An
// interpreter on the host runs it, and leaves the tensors wherever the backend put them.
//
// A model with NonZero in the middle becomes two segments, and the second has a static input:
//
//   r1, r2 = segment(r0)        // The padded indices and their count.
//   r3     = segment(r0, r1, r2)
//
// Values are held in registers. One instruction or block input writes each register, which holds a
// tensor, a sequence of tensors, or nothing: an empty optional, or an input that was not given.

#ifndef TESSERA_GRAPH_FLOW_PROGRAM_H_
#define TESSERA_GRAPH_FLOW_PROGRAM_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "graph/flow/segment.h"
#include "graph/ir/port.h"

namespace tessera::graph {
namespace flow {

using Register = int;
inline constexpr Register kLeftOut = -1;

struct Instruction;

// Its instructions may also read the registers of the blocks around it.
struct Block {
  std::vector<Register> inputs;
  std::vector<Instruction> instructions;
  std::vector<Register> outputs;
};

// A loop's result that stacks one tensor from each iteration along a new first axis.
struct ScanOutput {
  explicit ScanOutput(Port part);

  Port part;  // As the body declares it, which shapes the result of no iterations.
  // These join their inputs src0, src1, ... into dst.
  Segment stack;
  Segment concat;
};

struct Instruction {
  enum class Kind {
    kSegment,
    // Inputs: the condition. Bodies: then and else.
    kIf,
    // Inputs: the most iterations and the condition, either of which may be left out, and the
    // state. The body maps the iteration's number, the condition and the state to the condition,
    // the state and a part of each scan output. Outputs: the last state and the scan outputs.
    kLoop,
    // Inputs: a sequence, then kInsert's tensor, and then a position, which by default is the end.
    kLength,
    kAt,
    kAtOrSame,  // It also takes a tensor, and gives that.
    kInsert,
    kErase,
  };

  Kind kind = Kind::kSegment;
  std::string label;  // For errors. A segment names its own nodes.
  std::vector<Register> inputs;
  std::vector<Register> outputs;

  Segment segment;
  // What the segment calls them. A sequence travels under the names that ElementName gives.
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;

  std::vector<Block> bodies;
  // Of the iteration's number, and of a first condition that is left out. Each has one element.
  Dims counter_shape;
  Dims condition_shape;
  std::vector<ScanOutput> scan_outputs;

  // PlanReleases fills these in.
  std::vector<Register> captures;  // What the bodies read of the blocks around them.
  std::vector<Register> releases;  // What is dead after it.
};

// A sequence called `name` is a tensor for each element, and an empty one without an index, which
// tells an empty sequence from nothing.
std::string ElementName(const std::string& name, std::optional<size_t> index);

// Finds the last use of each register.
void PlanReleases(Block& block);

}  // namespace flow

struct Program {
  // All of the model as one segment. Importing it fails if the model needs the host between two.
  Segment whole;

  // Unset if a run is just one of `whole`.
  std::optional<flow::Block> main;
  std::vector<std::string> inputs;  // Of `main`, as are the outputs.
  std::vector<Port> outputs;
  int registers = 0;
  std::vector<std::pair<flow::Register, SharedTensor>> constants;
};

// The model's outputs, by name. `inputs` holds the optional inputs only if the run gives them.
// `cancelled`, unless null, is asked before each segment and each iteration; the run then ends as
// Cancelled.
absl::StatusOr<RunValues> Interpret(const Program& program, const RunValues& inputs,
                                    Backend& backend, const std::function<bool()>& cancelled);

// The segment, if a run is nothing but one run of it, on the model's own inputs and outputs.
const Segment* OnlySegment(const Program& program);

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_FLOW_PROGRAM_H_
