// Pattern matching on graphs. A pattern is an expression tree, written from a subgraph's result
// back to its inputs. Matching backtracks through alternatives, and binds names to values.
//
// This pass turns x * logistic(x) into swish(x):
//
//   const Pattern x = Any("src");
//   ReplaceMatches(graph, Times(x, Call(Unary::Function::kLogistic, x)),
//                  [](Rewriter& rewriter, const Node& node, const Match& match) {
//                    const Unary swish = {Unary::Function::kSwish};
//                    return rewriter.TryReplace(node, node.name, swish,
//                                               rewriter.Mapped(match.InputsOf(swish)));
//                  });

#ifndef TESSERA_GRAPH_PASSES_PATTERN_H_
#define TESSERA_GRAPH_PASSES_PATTERN_H_

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/ops/elementwise.h"
#include "graph/ir/graph.h"
#include "graph/passes/rewriter.h"

namespace tessera::graph::pattern {

// One match of a pattern in a rewriter's from().
struct Match {
  bool Has(const std::string& name) const { return values.contains(name); }
  const Node& Producer(const std::string& name) const {
    return *rewriter->Producer(values.at(name));
  }
  // The number in a value that matched Scalar.
  double Number(const std::string& name) const {
    return rewriter->from().value(values.at(name)).constant->Get(0);
  }
  // The bound values whose names are input slots of `op`.
  ValueIds InputsOf(const Operator& op) const;

  const Rewriter* rewriter = nullptr;
  ValueIds values;  // By the names that the pattern gives them.
  std::set<const Node*> nodes;
};

// A pattern takes a value and a partial match, and returns each way to extend the match over that
// value. An empty list means that it does not match.
class Pattern {
 public:
  using Search = std::function<std::vector<Match>(ValueId, const Match&)>;
  explicit Pattern(Search search) : search_(std::make_shared<const Search>(std::move(search))) {}
  std::vector<Match> operator()(ValueId id, const Match& match) const {
    return (*search_)(id, match);
  }

 private:
  std::shared_ptr<const Search> search_;  // Shared, as alternatives copy their parts many times.
};
using Operands = std::vector<std::pair<std::string, Pattern>>;  // By slot.

// Tries to replace the node at the root of a match, and returns whether it did.
using Replacer = absl::FunctionRef<bool(Rewriter&, const Node&, const Match&)>;

// Offers `replace` the matches that end at each node, earlier alternatives first, until it takes
// one. A match counts only if nothing outside it reads its intermediate values.
absl::StatusOr<Graph> ReplaceMatches(const Graph& graph, const Pattern& pattern, Replacer replace);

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

// The result of a node with one output, whose operator passes `accepts` and whose inputs match
// `operands`. The node may have further inputs.
Pattern ResultOf(std::function<bool(const Operator&)> accepts, Operands operands);
template <typename Op>
Pattern Of(Operands operands, std::function<bool(const Op&)> accepts = nullptr) {
  return ResultOf(
      [accepts = std::move(accepts)](const Operator& op) {
        return op.As<Op>() != nullptr && (!accepts || accepts(*op.As<Op>()));
      },
      std::move(operands));
}

// Arithmetic on floats. Plus and Times match their operands in either order.
Pattern Call(Unary::Function function, Pattern src);
Pattern Call(Binary::Function function, Pattern a, Pattern b);
Pattern Plus(const Pattern& a, const Pattern& b);
Pattern Times(const Pattern& a, const Pattern& b);
Pattern Over(Pattern a, Pattern b);
Pattern Squared(const Pattern& base);

}  // namespace tessera::graph::pattern

#endif  // TESSERA_GRAPH_PASSES_PATTERN_H_
