#include "graph/passes/pattern.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>

namespace tessera::graph::pattern {
namespace {

using Matches = std::vector<Match>;

// Formulas are often written with constants of six or seven digits, such as 0.797885.
constexpr double kWrittenDigits = 0x1p-20;

void Append(Matches more, Matches& matches) {
  std::ranges::move(more, std::back_inserter(matches));
}

Pattern Satisfying(std::function<bool(const Value&)> holds, Pattern pattern) {
  return Pattern(
      [holds = std::move(holds), pattern = std::move(pattern)](ValueId id, const Match& match) {
        return holds(match.rewriter->from().value(id)) ? pattern(id, match) : Matches();
      });
}

Matches Anything(ValueId /*id*/, const Match& match) { return {match}; }
bool HoldsFloats(const Value& value) { return IsFloat(value.info.dtype); }
bool IsScalar(const Value& value) {
  return value.constant != nullptr && value.info.elements() == 1;
}

bool HasNoOutsideUses(const Match& match, const Node& root) {
  std::map<ValueId, int> readers;
  for (const Node* node : match.nodes) {
    for (const auto& [slot, id] : node->inputs) ++readers[id];
  }
  return std::ranges::all_of(match.nodes, [&](const Node* node) {
    const ValueId dst = node->outputs.at("dst");
    return node == &root || readers[dst] == match.rewriter->UseCount(dst);
  });
}

}  // namespace

ValueIds Match::InputsOf(const Operator& op) const {
  ValueIds inputs;
  for (const Slot& slot : op.signature().slots) {
    if (slot.role != Slot::Role::kOutput && Has(slot.name))
      inputs[slot.name] = values.at(slot.name);
  }
  return inputs;
}

absl::StatusOr<Graph> ReplaceMatches(const Graph& graph, const Pattern& pattern, Replacer replace) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, const Node& node) {
    if (!node.outputs.contains("dst")) return false;
    return std::ranges::any_of(
        pattern(node.outputs.at("dst"), {.rewriter = &rewriter}), [&](const Match& match) {
          return HasNoOutsideUses(match, node) && replace(rewriter, node, match);
        });
  });
}

Pattern Any(const std::string& name) { return Named(name, Pattern(&Anything)); }

Pattern Named(const std::string& name, Pattern pattern) {
  return Pattern([name, pattern = std::move(pattern)](ValueId id, Match match) {
    return match.values.try_emplace(name, id).first->second == id ? pattern(id, match) : Matches();
  });
}

Pattern OneOf(std::vector<Pattern> alternatives) {
  return Pattern([alternatives = std::move(alternatives)](ValueId id, const Match& match) {
    Matches matches;
    for (const Pattern& alternative : alternatives) Append(alternative(id, match), matches);
    return matches;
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

Pattern ResultOf(std::function<bool(const Operator&)> accepts, Operands operands) {
  return Pattern([accepts = std::move(accepts), operands = std::move(operands)](
                     ValueId id, const Match& match) -> Matches {
    const Node* node = match.rewriter->Producer(id);
    if (node == nullptr || node->outputs.size() != 1 || !node->outputs.contains("dst") ||
        !accepts(node->op))
      return {};
    Matches matches = {match};
    matches[0].nodes.insert(node);
    for (const auto& [slot, operand] : operands) {
      if (!node->inputs.contains(slot)) return {};
      for (const Match& partial : std::exchange(matches, {}))
        Append(operand(node->inputs.at(slot), partial), matches);
    }
    return matches;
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
