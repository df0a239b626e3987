#include "graph/passes/pattern.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace tessera::graph::pattern {
namespace {

using Rest = Pattern::Rest;

// Formulas are often written with constants of six or seven digits, such as 0.797885.
constexpr double kWrittenDigits = 0x1p-20;

Pattern Satisfying(std::function<bool(const Value&)> holds, Pattern pattern) {
  return Pattern([holds = std::move(holds), pattern = std::move(pattern)](ValueId id, Match& match,
                                                                          Rest rest) {
    return holds(match.rewriter->value(id)) && pattern(id, match, rest);
  });
}

bool Anything(ValueId /*id*/, Match& /*match*/, Rest rest) { return rest(); }
bool HoldsFloats(const Value& value) { return IsFloat(value.info.dtype); }
bool IsScalar(const Value& value) {
  return value.constant != nullptr && value.info.elements() == 1;
}

bool HasNoOutsideUses(const Match& match, const Node& root) {
  std::vector<const Node*> nodes = match.nodes;
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  std::vector<ValueId> read;
  for (const Node* node : nodes) {
    for (const auto& [slot, id] : node->inputs) read.push_back(id);
  }
  return std::ranges::all_of(nodes, [&](const Node* node) {
    const ValueId dst = node->outputs.begin()->second;
    return node == &root || std::ranges::count(read, dst) == match.rewriter->UseCount(dst);
  });
}

bool MatchOperands(const Node& node, std::span<const Operands::value_type> operands, Match& match,
                   Rest rest) {
  if (operands.empty()) return rest();
  const auto& [slot, operand] = operands.front();
  const auto input = node.inputs.find(slot);
  return input != node.inputs.end() && operand(input->second, match, [&] {
           return MatchOperands(node, operands.subspan(1), match, rest);
         });
}

}  // namespace

const ValueId* Match::Find(absl::string_view name) const {
  for (const auto& [bound, id] : values) {
    if (bound == name) return &id;
  }
  return nullptr;
}

ValueIds Match::InputsOf(const Operator& op) const {
  ValueIds inputs;
  for (const Slot& slot : op.signature().slots) {
    if (slot.role != Slot::Role::kOutput && Has(slot.name)) inputs[slot.name] = At(slot.name);
  }
  return inputs;
}

bool ReplaceMatch(Rewriter& rewriter, const Node& root, const Pattern& pattern, Replacer replace) {
  Match match = {.rewriter = &rewriter};
  match.nodes.reserve(32);
  match.values.reserve(16);
  return pattern(root.outputs.at("dst"), match,
                 [&] { return HasNoOutsideUses(match, root) && replace(rewriter, root, match); });
}

Pattern Any(const std::string& name) { return Named(name, Pattern(&Anything)); }

Pattern Named(const std::string& name, Pattern pattern) {
  return Pattern([name, pattern = std::move(pattern)](ValueId id, Match& match, Rest rest) {
    if (const ValueId* bound = match.Find(name)) return *bound == id && pattern(id, match, rest);
    match.values.emplace_back(name, id);
    const bool done = pattern(id, match, rest);
    match.values.pop_back();
    return done;
  });
}

Pattern OneOf(std::vector<Pattern> alternatives) {
  return Pattern([alternatives = std::move(alternatives)](ValueId id, Match& match, Rest rest) {
    return std::ranges::any_of(alternatives,
                               [&](const Pattern& pattern) { return pattern(id, match, rest); });
  });
}

Pattern Constant(const std::string& name) {
  return Satisfying([](const Value& value) { return value.constant != nullptr; }, Any(name));
}

Pattern Scalar(const std::string& name) { return Satisfying(&IsScalar, Any(name)); }

Pattern Near(double number) {
  return Satisfying(
      [number](const Value& value) {
        if (!IsScalar(value)) return false;
        const double stored = HostTensor(value.info.dtype, {}, {&number, 1}).Get(0);
        // A whole exponent must be exact, as any other gives NaN for a negative base.
        const double tolerance = stored == number ? 0 : kWrittenDigits * std::abs(number);
        return std::abs(value.constant->Get(0) - stored) <= tolerance;
      },
      Pattern(&Anything));
}

Pattern ResultOf(const Signature& kind, std::function<bool(const Operator&)> accepts,
                 Operands operands) {
  return Pattern([&kind, accepts = std::move(accepts), operands = std::move(operands)](
                     ValueId id, Match& match, Rest rest) {
    const Node* node = match.rewriter->Producer(id);
    if (node == nullptr || &node->op.signature() != &kind || node->outputs.size() != 1 ||
        !accepts(node->op))
      return false;
    match.nodes.push_back(node);
    const bool done = MatchOperands(*node, operands, match, rest);
    match.nodes.pop_back();
    return done;
  });
}

Pattern Call(Unary::Function function, Pattern src) {
  return Satisfying(&HoldsFloats, Of<Unary>({{"src", std::move(src)}}, [function](const Unary& op) {
    return op.function == function && !op.quantized;
  }));
}

Pattern Call(Binary::Function function, Pattern a, Pattern b) {
  return Satisfying(&HoldsFloats, Of<Binary>({{"a", std::move(a)}, {"b", std::move(b)}},
                                             [function](const Binary& op) {
                                               return op.function == function && !op.quantized;
                                             }));
}

Pattern Plus(const Pattern& a, const Pattern& b) {
  return OneOf({Call(Binary::Function::kAdd, a, b), Call(Binary::Function::kAdd, b, a)});
}

Pattern Times(const Pattern& a, const Pattern& b) {
  return OneOf({Call(Binary::Function::kMultiply, a, b), Call(Binary::Function::kMultiply, b, a)});
}

Pattern Over(Pattern a, Pattern b) {
  return Call(Binary::Function::kDivide, std::move(a), std::move(b));
}

Pattern Squared(const Pattern& base) {
  return OneOf({Call(Unary::Function::kSquare, base), Call(Binary::Function::kMultiply, base, base),
                Call(Binary::Function::kPower, base, Near(2))});
}

}  // namespace tessera::graph::pattern
