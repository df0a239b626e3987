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
bool IsScalar(const Value& value) {
  return value.constant != nullptr && value.info.elements() == 1;
}

bool HasNoOutsideUses(const Match& match, const Node& root) {
  auto nodes = match.nodes;
  std::ranges::sort(nodes);
  nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
  absl::InlinedVector<ValueId, 64> read;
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

// Most attempts fail at such a node, so it is checked in one step.
template <typename Op, typename Operands>
Pattern Arithmetic(typename Op::Function function, Operands operands) {
  return Pattern([function, kind = &Op::signature(), operands = std::move(operands)](
                     ValueId id, Match& match, Rest rest) {
    const Node* node = match.rewriter->Producer(id);
    if (node == nullptr || &node->op.signature() != kind) return false;
    const Op& op = *node->op.As<Op>();
    if (op.function != function || op.quantized || !IsFloat(match.rewriter->Info(id).dtype))
      return false;
    match.nodes.push_back(node);
    const bool done = operands(*node, match, rest);
    match.nodes.pop_back();
    return done;
  });
}

Pattern OfPair(Binary::Function function, Pattern a, Pattern b, bool commutes) {
  return Arithmetic<Binary>(function, [a = std::move(a), b = std::move(b), commutes](
                                          const Node& node, Match& match, Rest rest) {
    const auto in_order = [&](ValueId first, ValueId second) {
      return a(first, match, [&] { return b(second, match, rest); });
    };
    const ValueId left = node.inputs.begin()->second;
    const ValueId right = node.inputs.rbegin()->second;
    return in_order(left, right) || (commutes && in_order(right, left));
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

bool IsNear(const Value& value, double number) {
  if (!IsScalar(value)) return false;
  const double given = value.constant->Get(0);
  const double stored = HostTensor(value.info.dtype, {}, {&number, 1}).Get(0);
  // A whole exponent must be exact, as any other gives NaN for a negative base.
  if (stored == number) return given == number;
  return std::abs(given - stored) <= kWrittenDigits * std::abs(number);
}

Pattern Near(double number) {
  return Satisfying([number](const Value& value) { return IsNear(value, number); },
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
  return Arithmetic<Unary>(function,
                           [src = std::move(src)](const Node& node, Match& match, Rest rest) {
                             return src(node.inputs.begin()->second, match, rest);
                           });
}

Pattern Call(Binary::Function function, Pattern a, Pattern b) {
  return OfPair(function, std::move(a), std::move(b), /*commutes=*/false);
}

Pattern Commuted(Binary::Function function, const Pattern& a, const Pattern& b) {
  return OfPair(function, a, b, /*commutes=*/true);
}

Pattern Plus(const Pattern& a, const Pattern& b) { return Commuted(Binary::Function::kAdd, a, b); }

Pattern Times(const Pattern& a, const Pattern& b) {
  return Commuted(Binary::Function::kMultiply, a, b);
}

Pattern Over(Pattern a, Pattern b) {
  return Call(Binary::Function::kDivide, std::move(a), std::move(b));
}

Pattern Squared(const Pattern& base) {
  return OneOf({Call(Unary::Function::kSquare, base), Call(Binary::Function::kMultiply, base, base),
                Call(Binary::Function::kPower, base, Near(2))});
}

Pattern Scaled(const Pattern& value, double factor) {
  return OneOf({Times(value, Near(factor)), Over(value, Near(1 / factor))});
}

Pattern ScaledProduct(const Pattern& a, const Pattern& b, double factor) {
  return OneOf(
      {Scaled(Times(a, b), factor), Times(Scaled(a, factor), b), Times(a, Scaled(b, factor))});
}

}  // namespace tessera::graph::pattern
