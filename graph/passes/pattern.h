// Pattern matching on graphs. A pattern is an expression tree, written from a subgraph's result
// back to its inputs. Matching backtracks through alternatives, and binds names to values.
//
// This pass turns x * logistic(x) into swish(x):
//
//   const Pattern x = Any("src");
//   ReplaceMatches<Binary>(rewriter, Times(x, Call(Unary::Function::kLogistic, x)),
//                          [](Rewriter& rewriter, const Node& node, const Match& match) {
//                            const Unary op = {Unary::Function::kSwish};
//                            return rewriter.TryReplace(node, node.name, op, match.InputsOf(op));
//                          });

#ifndef TESSERA_GRAPH_PASSES_PATTERN_H_
#define TESSERA_GRAPH_PASSES_PATTERN_H_

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "core/ops/elementwise.h"
#include "graph/ir/graph.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph::pattern {

// One match of a pattern, or the part of it that the search has reached.
struct Match {
  // Null if no value has that name.
  const ValueId* Find(absl::string_view name) const;
  bool Has(absl::string_view name) const { return Find(name) != nullptr; }
  ValueId At(absl::string_view name) const { return *Find(name); }
  const Node& Producer(absl::string_view name) const { return *rewriter->Producer(At(name)); }
  // The number in a value that matched Scalar.
  double Number(absl::string_view name) const { return rewriter->value(At(name)).constant->Get(0); }
  // The bound values whose names are input slots of `op`.
  ValueIds InputsOf(const Operator& op) const;

  const Rewriter* rewriter = nullptr;
  // With the pattern's names for them.
  absl::InlinedVector<std::pair<absl::string_view, ValueId>, 16> values;
  absl::InlinedVector<const Node*, 32> nodes;  // A node may be here twice.
};

// A pattern extends a match over a value in each way that it can, and calls `rest` for each, until
// that returns true. It returns whether one did, and leaves the match as it found it.
class Pattern {
 public:
  using Rest = absl::FunctionRef<bool()>;
  using Search = std::function<bool(ValueId, Match&, Rest)>;
  explicit Pattern(Search search) : search_(std::make_shared<const Search>(std::move(search))) {}
  bool operator()(ValueId id, Match& match, Rest rest) const { return (*search_)(id, match, rest); }

 private:
  std::shared_ptr<const Search> search_;  // Shared, as alternatives copy their parts many times.
};
using Operands = std::vector<std::pair<std::string, Pattern>>;  // By slot.

// Tries to replace the node at the root of a match, and returns whether it did.
using Replacer = absl::FunctionRef<bool(Rewriter&, const Node&, const Match&)>;

// Offers `replace` the matches that end at `root`, earlier alternatives first, until it takes one.
// A match counts only if nothing outside it reads its intermediate values.
bool ReplaceMatch(Rewriter& rewriter, const Node& root, const Pattern& pattern, Replacer replace);

// The same at each node whose operator is `Root`.
template <typename Root>
absl::Status ReplaceMatches(Rewriter& rewriter, const Pattern& pattern, Replacer replace) {
  return rewriter.Apply<Root>([&](Rewriter& /*same*/, const Node& node) {
    return ReplaceMatch(rewriter, node, pattern, replace);
  });
}

// Any matches every value, and Named what `pattern` matches. Both bind the value to `name`. A name
// that appears twice must match the same value both times.
Pattern Any(const std::string& name);
Pattern Named(const std::string& name, Pattern pattern);
Pattern OneOf(std::vector<Pattern> alternatives);

Pattern Constant(const std::string& name);
// A constant with one element.
Pattern Scalar(const std::string& name);
// A scalar constant that equals `number`, to within its type's precision or about seven digits.
Pattern Near(double number);
bool IsNear(const Value& value, double number);

// The result of a node with one output, whose operator is of this kind and passes `accepts`, and
// whose inputs match `operands`. The node may have further inputs.
Pattern ResultOf(const Signature& kind, std::function<bool(const Operator&)> accepts,
                 Operands operands);
template <typename Op>
Pattern Of(Operands operands, std::function<bool(const Op&)> accepts = nullptr) {
  return ResultOf(
      Op::signature(),
      [accepts = std::move(accepts)](const Operator& op) {
        return !accepts || accepts(*op.As<Op>());
      },
      std::move(operands));
}

// Arithmetic on floats. Commuted, Plus and Times match their operands in either order.
Pattern Call(Unary::Function function, Pattern src);
Pattern Call(Binary::Function function, Pattern a, Pattern b);
Pattern Commuted(Binary::Function function, const Pattern& a, const Pattern& b);
Pattern Plus(const Pattern& a, const Pattern& b);
Pattern Times(const Pattern& a, const Pattern& b);
Pattern Over(Pattern a, Pattern b);
Pattern Squared(const Pattern& base);
// Multiplied by `factor`, or divided by its reciprocal.
Pattern Scaled(const Pattern& value, double factor);
// a * b * factor, however it is bracketed.
Pattern ScaledProduct(const Pattern& a, const Pattern& b, double factor);

}  // namespace tessera::graph::pattern

#endif  // TESSERA_GRAPH_PASSES_PATTERN_H_
