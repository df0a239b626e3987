// Descriptions of subgraphs, written from their result back to their inputs, and a search for them.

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

// One way in which a pattern fits a rewriter's from().
struct Match {
  bool Has(const std::string& name) const { return values.contains(name); }
  const Node& Producer(const std::string& name) const {
    return *rewriter->Producer(values.at(name));
  }
  // Of a value that fitted Scalar.
  double Number(const std::string& name) const {
    return rewriter->from().value(values.at(name)).constant->Get(0);
  }
  // The values that are named after the inputs of `op`.
  ValueIds InputsOf(const Operator& op) const;

  const Rewriter* rewriter = nullptr;
  ValueIds values;  // By the names that the pattern gives them.
  std::set<const Node*> nodes;
};

// Every way to extend a match so that it describes a value too.
class Pattern {
 public:
  using Search = std::function<std::vector<Match>(ValueId, const Match&)>;
  explicit Pattern(Search search) : search_(std::make_shared<const Search>(std::move(search))) {}
  std::vector<Match> operator()(ValueId id, const Match& match) const {
    return (*search_)(id, match);
  }

 private:
  std::shared_ptr<const Search> search_;  // Alternatives repeat their parts many times over.
};
using Operands = std::vector<std::pair<std::string, Pattern>>;  // By slot.

// As Rewriter::TryReplace, for a node whose dst a pattern describes.
using Replacer = absl::FunctionRef<bool(Rewriter&, const Node&, const Match&)>;

// Offers `replace` the matches that end at each node, earlier alternatives first, until it takes
// one. A match counts only if nothing outside it reads its intermediate values.
absl::StatusOr<Graph> ReplaceMatches(const Graph& graph, const Pattern& pattern, Replacer replace);

// A name stands for one value wherever it appears.
Pattern Any(const std::string& name);
Pattern Named(const std::string& name, Pattern pattern);
Pattern OneOf(std::vector<Pattern> alternatives);

Pattern Constant(const std::string& name);
// A constant with one element.
Pattern Scalar(const std::string& name);
// A scalar that is `number`, as nearly as its type and seven digits can write that.
Pattern Near(double number);

// The only output of an operator that `accepts`, with at least these inputs.
Pattern ResultOf(std::function<bool(const Operator&)> accepts, Operands operands);
template <typename Op>
Pattern Of(Operands operands, std::function<bool(const Op&)> accepts = nullptr) {
  return ResultOf(
      [accepts = std::move(accepts)](const Operator& op) {
        return op.As<Op>() != nullptr && (!accepts || accepts(*op.As<Op>()));
      },
      std::move(operands));
}

// Arithmetic on floats. Sums and products fit in either order.
Pattern Call(Unary::Function function, Pattern src);
Pattern Call(Binary::Function function, Pattern a, Pattern b);
Pattern Plus(const Pattern& a, const Pattern& b);
Pattern Times(const Pattern& a, const Pattern& b);
Pattern Over(Pattern a, Pattern b);
Pattern Squared(const Pattern& base);

}  // namespace tessera::graph::pattern

#endif  // TESSERA_GRAPH_PASSES_PATTERN_H_
