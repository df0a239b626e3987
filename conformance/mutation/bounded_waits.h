// What keeps a mutant from hanging a GPU. A kernel waits in two ways:
//
// - It spins, in a loop of inline PTX. WithBoundedWaits makes each such loop trap in the end.
// - The hardware waits, for other work-items or for copies and products that have started. Those
//   waits end as long as all work-items run the instructions that they ran without the fault.
//   Steering finds the values that decide this, and faults stay away from them.
//
//   if (!Steering(function).IgnoresData()) return;
//   PtxFaultsOf(function).front().plant(function);
//   TESSERA_ASSIGN_OR_RETURN(const std::string text, WithBoundedWaits(ir::Emit(function)));

#ifndef TESSERA_CONFORMANCE_MUTATION_BOUNDED_WAITS_H_
#define TESSERA_CONFORMANCE_MUTATION_BOUNDED_WAITS_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cl/writer/ir.h"

namespace tessera::mutation {

// Refuses a program with a loop or a kind of barrier that it does not know.
absl::StatusOr<std::string> WithBoundedWaits(absl::string_view text);

// All that a kernel's loops, its branches around waits, and its global addresses are computed from.
class Steering {
 public:
  // The function must outlive this.
  explicit Steering(const ir::Function& function);

  bool Uses(const ir::Expr& expr) const { return used_.contains(&expr); }
  // Whether it uses no float from memory, no local memory and no result of an instruction.
  bool IgnoresData() const;

 private:
  void VisitBlock(const std::vector<ir::Statement>& block, std::vector<const ir::Expr*> conditions);
  void AddAddresses(const ir::Expr& expr);
  void Use(const ir::Expr& expr);

  std::vector<const ir::Expr*> roots_;
  std::map<const ir::Expr*, std::vector<const ir::Expr*>> sources_;  // Of each variable.
  std::set<const ir::Expr*> results_;                                // Of instructions.
  std::set<const ir::Expr*> used_;
};

}  // namespace tessera::mutation

#endif  // TESSERA_CONFORMANCE_MUTATION_BOUNDED_WAITS_H_
