// Faults in inline PTX, and in the descriptors and swizzled addresses that it is given.
//
// A tensor map stays one that the hardware accepts, and reaches at most one element past its
// tensor. No fault touches a lane mask, a work-group's barrier or a global address.

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cl/writer/expression_text.h"
#include "conformance/mutation/bounded_waits.h"
#include "conformance/mutation/dataflow.h"
#include "conformance/mutation/faults.h"
#include "conformance/mutation/ir_edits.h"

namespace tessera::mutation {
namespace {

using absl::StrCat;
using ir::Expr;
using ir::ExprPtr;
using ir::Statement;
using Kind = Expr::Kind;

using ValueEdit = std::function<ExprPtr(const ExprPtr&)>;

ValueEdit Applying(const char* op, int64_t number) {
  return [=](const ExprPtr& value) { return Binary(value, op, Constant(value->type, number)); };
}

// A value of `step` or less stays as it is.
ValueEdit LessBy(int64_t step) {
  return [=](const ExprPtr& value) {
    const auto call = [&](const char* name, const ExprPtr& a, const ExprPtr& b) {
      return ir::Make({.kind = Kind::kCall, .type = value->type, .name = name, .operands = {a, b}});
    };
    return call("min", value, call("max", Applying("-", step)(value), Constant(value->type, step)));
  };
}

ExprPtr WithHalfTheStride(const ExprPtr& descriptor) {
  return Binary(descriptor, "-", Applying(">>", 1)(Applying("&", 0x3fffLL << 32)(descriptor)));
}

StatementEdit Operand(int position, const ValueEdit& edit) {
  return [=](Statement& statement) {
    ExprPtr& value = position < 0 ? statement.values.back() : statement.values[position];
    value = edit(value);
  };
}

StatementEdit Text(const char* from, const char* to) {
  return [=](Statement& statement) { absl::StrReplaceAll({{from, to}}, &statement.text); };
}

// Of the number that ends the instruction. It never falls below `least`.
StatementEdit Count(int change, int least = 0) {
  return [=](Statement& statement) {
    const size_t start = statement.text.rfind(' ') + 1;
    const int count = std::max(std::stoi(statement.text.substr(start)) + change, least);
    statement.text = StrCat(statement.text.substr(0, start), count, ";");
  };
}

// The operands stay, so that the compiler still orders the code around them.
void Omit(Statement& instruction) { instruction.text.clear(); }

struct InstructionFault {
  const char* kind;
  const char* pattern;  // A part of the instruction's text.
  const char* change;
  StatementEdit edit;
};

std::vector<InstructionFault> InstructionFaults() {
  const char* const dims = "global_dim.global.b1024.b32 [%0], 0";
  return {
      {"descriptor", "wgmma.mma", "b starts at another depth", Operand(-1, Applying("^", 2))},
      {"swizzle", "swizzle_mode", "none", Count(-3)},
      {"swizzle", "ldmatrix", "the neighbouring piece", Operand(0, Applying("^", 16))},

      {"tensor_map", dims, "one column more", Operand(1, Applying("+", 1))},
      {"tensor_map", dims, "one column fewer", Operand(1, LessBy(1))},
      {"tensor_map", "global_dim.global.b1024.b32 [%0], 1", "one row fewer", Operand(1, LessBy(1))},
      {"tensor_map", "global_dim.global.b1024.b32 [%0], 2", "one batch fewer",
       Operand(1, LessBy(1))},
      {"tensor_map", "box_dim.global.b1024.b32 [%0], 1", "a shorter box", Operand(1, LessBy(1))},
      {"tensor_map", "global_stride.global.b1024.b64 [%0], 0", "closer rows",
       Operand(1, LessBy(16))},
      {"tensor_map", "global_stride.global.b1024.b64 [%0], 1", "closer batches",
       Operand(1, LessBy(16))},
      {"tensor_map", "d.shared::cluster", "loads from the next columns",
       Operand(2, Applying("+", 16))},
      {"tensor_map", "d.shared::cluster", "loads from the next row", Operand(3, Applying("+", 1))},
      {"tensor_map", "d.shared::cluster", "loads from the first batch",
       Operand(4, Applying("&", 0))},
      {"tensor_map", "d.global.shared", "stores to the next row", Operand(2, Applying("+", 1))},
      {"tensor_map", "d.global.shared", "stores to the first batch", Operand(3, Applying("&", 0))},

      {"phase", "try_wait", "the other parity", Operand(1, Applying("^", 1))},
      {"phase", "try_wait", "always even", Operand(1, Applying("&", 0))},
      {"phase", "try_wait", "always odd", Operand(1, Applying("|", 1))},
      {"phase", "try_wait", "dropped", Omit},

      {"count", "mbarrier.init", "one arrival more", Count(1)},
      {"count", "mbarrier.init", "one arrival fewer", Count(-1, 1)},
      {"count", "mbarrier.expect_tx", "more bytes", Count(16)},
      {"count", "mbarrier.expect_tx", "fewer bytes", Count(-16)},
      {"count", "mbarrier.arrive", "dropped", Omit},

      {"wait", "wait_group", "one more may be pending", Count(1)},
      {"wait", "commit_group", "dropped", Omit},

      {"fence", "fence.", "dropped", Omit},
      {"fence", "bar.warp.sync", "dropped", Omit},

      {"operand", ", 1, 1, 1, 0, 0;", "overwrites the sum", Text(", 1, 1, 1, 0", ", 0, 1, 1, 0")},
      {"operand", ", 1, 1, 1, 1;", "overwrites the sum", Text(", 1, 1, 1, 1", ", 0, 1, 1, 1")},
      {"operand", ".bf16.bf16", "reads halves", Text(".bf16.bf16", ".f16.f16")},
      {"operand", ".s32.s8", "a is unsigned", Text(".s32.s8", ".s32.u8")},
      {"operand", ".s32.u8", "a is signed", Text(".s32.u8", ".s32.s8")},
      {"operand", "dp4a.s32", "a is unsigned", Text("dp4a.s32", "dp4a.u32")},
      {"operand", "{%4, %5, %6, %7}, {%8", "registers change places", Text("%5, %6", "%6, %5")},
      {"operand", ".trans", "not transposed", Text(".trans", "")},
      {"operand", "cvt.rn.", "truncates", Text("cvt.rn.", "cvt.rz.")},
      {"operand", "cvt.rn.", "halves change places", Text("%2, %1", "%1, %2")},
      {"operand", "prmt.", "bytes change places", Text("0x5410", "0x4510")},
      {"operand", ".NaN.", "ignores NaN", Text(".NaN.", ".")},
      {"operand", "shfl.", "shifts the lanes", Text(".bfly.", ".down.")},
      {"operand", ".shared.global", "copies half", Operand(2, Applying(">>", 1))},
  };
}

// Such as "cp async wait_group", with no dots, as ids leave out what follows one.
std::string Mnemonic(const Statement& instruction) {
  absl::string_view text = instruction.text;
  for (const absl::string_view prefix : {"//@sm_90a ", "again: ", "l, h; "}) {
    if (const size_t at = text.find(prefix); at != absl::string_view::npos)
      text.remove_prefix(at + prefix.size());
  }
  std::vector<absl::string_view> words =
      absl::StrSplit(text.substr(0, text.find_first_of(" ;")), '.');
  words.resize(std::min<size_t>(words.size(), 4));
  // It is one of several mbarriers.
  for (const absl::string_view name : {"filled", "emptied"}) {
    if (!instruction.values.empty() &&
        absl::StrContains(ir::ExpressionText(*instruction.values[0]), name))
      words.push_back(name);
  }
  return absl::StrJoin(words, " ");
}

class PtxFaultFinder {
 public:
  explicit PtxFaultFinder(const ir::Function& function)
      : function_(function), steering_(function) {}

  std::vector<Fault> Find() && {
    bool swizzled = false;
    ForEachStatement(function_.body, [&](const Statement& statement) {
      swizzled |=
          statement.kind == Statement::Kind::kAssembly && absl::StrContains(statement.text, "mma");
    });
    ForEachStatement(function_.body, [&](const Statement& statement) {
      ++number_;
      if (statement.kind == Statement::Kind::kAssembly) VisitInstruction(statement);
      const Expr* variable =
          statement.targets.empty() ? nullptr : VariableOf(*statement.targets[0]);
      if (variable != nullptr && steering_.Uses(*variable)) return;
      const absl::string_view name = variable != nullptr ? variable->name : absl::string_view();
      if (name.starts_with("descriptor")) VisitDescriptor();
      if (name.starts_with("parity")) {
        if (statement.kind == Statement::Kind::kAssign) Add("phase", "parity: never flips", Drop);
      } else if (swizzled) {
        const std::string user =
            statement.kind == Statement::Kind::kAssembly ? Mnemonic(statement) : std::string(name);
        for (const ExprPtr& target : statement.targets) FindSwizzles(target, "a store");
        for (const ExprPtr& value : statement.values) FindSwizzles(value, user);
      }
    });
    return std::move(faults_);
  }

 private:
  void VisitInstruction(const Statement& instruction) {
    const std::string mnemonic = Mnemonic(instruction);
    for (const InstructionFault& fault : table_) {
      if (!absl::StrContains(instruction.text, fault.pattern)) continue;
      Statement changed = instruction;
      fault.edit(changed);
      if (changed.text == instruction.text && changed.values == instruction.values) continue;
      // The same wait or fence serves several purposes, which its place tells apart.
      const absl::string_view kind = fault.kind;
      const bool placed = kind == "wait" || kind == "fence";
      Add(fault.kind, StrCat(mnemonic, placed ? " after " + previous_ : "", ": ", fault.change),
          fault.edit);
    }
    if (instruction.has_effects) previous_ = mnemonic;
  }

  // Its fields count 16 bytes: the start from bit 0, the stride from bit 32. Then come the base
  // offset, from bit 49, and the swizzle, from bit 62.
  void VisitDescriptor() {
    Add("descriptor", "descriptor: starts one piece later", Operand(0, Applying("+", 1)));
    Add("descriptor", "descriptor: starts one line later", Operand(0, Applying("+", 8)));
    Add("descriptor", "descriptor: half the stride", Operand(0, WithHalfTheStride));
    Add("descriptor", "descriptor: a base offset", Operand(0, Applying("|", 1LL << 49)));
    Add("swizzle", "descriptor: a narrower swizzle", Operand(0, Applying("+", 1LL << 62)));
    Add("swizzle", "descriptor: no swizzle", Operand(0, Applying("&", (1LL << 62) - 1)));
  }

  // A swizzle is the exclusive-or of a column with a multiple of its line.
  void FindSwizzles(const ExprPtr& expr, const std::string& user) {
    if (expr->kind == Kind::kBinary && expr->name == "^" && !steering_.Uses(*expr) &&
        (expr->operands[1]->name == "*" || expr->operands[1]->name == "<<")) {
      Add("swizzle", StrCat(user, ": not swizzled"),
          [expr](Statement& statement) { ReplaceIn(statement, {{expr, expr->operands[0]}}); });
    }
    for (const ExprPtr& operand : expr->operands) FindSwizzles(operand, user);
  }

  void Add(const std::string& kind, const std::string& change, const StatementEdit& edit) {
    // A wrong phase or count can end a work-group while loads into its local memory are under way.
    const bool lingers = kind == "phase" || kind == "count";
    faults_.push_back(
        {kind, change, [lingers, plant = AtStatement(number_, edit)](ir::Function& f) {
           plant(f);
           if (!lingers) return;
           f.body.push_back({.kind = Statement::Kind::kAssembly,
                             .text = "nanosleep.u32 200000;",
                             .has_effects = true});
         }});
  }

  const ir::Function& function_;
  const Steering steering_;
  const std::vector<InstructionFault> table_ = InstructionFaults();
  int number_ = 0;
  std::string previous_ = "the start";
  std::vector<Fault> faults_;
};

}  // namespace

std::vector<Fault> PtxFaultsOf(const ir::Function& function) {
  return PtxFaultFinder(function).Find();
}

}  // namespace tessera::mutation
