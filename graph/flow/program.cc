#include "graph/flow/program.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "core/ops/movement.h"
#include "core/status.h"

namespace tessera::graph {
namespace flow {
namespace {

Segment JoiningSegment(const Concat& op) {
  return {.import = [op](const TensorInfos& inputs, const HostTensors& /*static_data*/,
                         const Evaluator& /*evaluator*/) -> absl::StatusOr<Graph> {
    Graph graph;
    ValueIds parts;
    for (const auto& [name, info] : inputs) {
      TESSERA_ASSIGN_OR_RETURN(parts[name], graph.AddInput(name, info));
    }
    TESSERA_ASSIGN_OR_RETURN(const ValueIds joined, graph.Add("scan output", op, parts));
    TESSERA_RETURN_IF_ERROR(graph.AddOutput("dst", joined.at("dst")));
    return graph;
  }};
}

// Returns the registers that the block reads but does not write.
std::vector<Register> PlanBlock(Block& block) {
  absl::flat_hash_set<Register> own(block.inputs.begin(), block.inputs.end());
  for (const Instruction& instruction : block.instructions)
    own.insert(instruction.outputs.begin(), instruction.outputs.end());
  absl::flat_hash_set<Register> seen = {kLeftOut};
  std::vector<Register> captures;
  const auto see = [&](const std::vector<Register>& registers, std::vector<Register>& last_uses) {
    for (const Register id : registers) {
      if (seen.insert(id).second) (own.contains(id) ? last_uses : captures).push_back(id);
    }
  };
  std::vector<Register> results;
  see(block.outputs, results);
  for (size_t i = block.instructions.size(); i-- > 0;) {
    Instruction& instruction = block.instructions[i];
    for (Block& body : instruction.bodies)
      std::ranges::copy(PlanBlock(body), std::back_inserter(instruction.captures));
    for (const auto* registers : {&instruction.inputs, &instruction.captures, &instruction.outputs})
      see(*registers, instruction.releases);
  }
  return captures;
}

}  // namespace

ScanOutput::ScanOutput(Port part)
    : part(std::move(part)), stack(JoiningSegment({.stack = true})), concat(JoiningSegment({})) {}

std::string ElementName(const std::string& name, std::optional<size_t> index) {
  return index ? absl::StrCat("[", *index, "]", name) : absl::StrCat("[]", name);
}

void PlanReleases(Block& block) { PlanBlock(block); }

}  // namespace flow

const Segment* OnlySegment(const Program& program) {
  return program.main ? nullptr : &program.whole;
}

}  // namespace tessera::graph
