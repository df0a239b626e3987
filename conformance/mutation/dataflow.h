// A dataflow analysis of a kernel's IR, which tells its positions (coordinates, counts and
// addresses) from its data. The two get different mutations.

#ifndef TESSERA_CONFORMANCE_MUTATION_DATAFLOW_H_
#define TESSERA_CONFORMANCE_MUTATION_DATAFLOW_H_

#include <map>
#include <set>
#include <vector>

#include "cl/writer/ir.h"

namespace tessera::mutation {

// In the order of the text. `visit` may change the statement.
template <typename Statements, typename Visit>
void ForEachStatement(Statements& block, const Visit& visit) {
  for (auto& statement : block) {
    visit(statement);
    ForEachStatement(statement.body, visit);
    ForEachStatement(statement.otherwise, visit);
  }
}

// The variable that `expr` is or takes lanes of, or else null.
const ir::Expr* VariableOf(const ir::Expr& expr);

class Dataflow {
 public:
  // The function must outlive the flow.
  explicit Dataflow(const ir::Function& function);

  // Whether an address is computed from it.
  bool Addresses(const ir::Expr& expr) const { return addressing_.contains(&expr); }
  // An integer that is computed without reading memory, or that steers an address or a branch.
  bool IsPosition(const ir::Expr& expr) const;
  // Whether it is a float variable that is added to.
  bool Accumulates(const ir::Expr& variable) const;

 private:
  using Exprs = std::set<const ir::Expr*>;

  void MarkAddresses(const ir::Expr& expr);
  void MarkSources(const ir::Expr& expr, Exprs& marked) const;
  bool ReadsMemory(const ir::Expr& expr) const;
  bool IsTerm(const ir::Expr& variable, const ir::Expr& expr, bool added) const;

  std::map<const ir::Expr*, std::vector<const ir::Expr*>> values_;  // Of each variable.
  Exprs loaded_;  // Variables whose values depend on memory.
  Exprs addressing_;
  Exprs branching_;
};

}  // namespace tessera::mutation

#endif  // TESSERA_CONFORMANCE_MUTATION_DATAFLOW_H_
