#include "conformance/mutation/faults.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cl/writer/expression_text.h"
#include "conformance/mutation/dataflow.h"
#include "conformance/mutation/ir_edits.h"

namespace tessera::mutation {
namespace {

using absl::StrCat;
using ir::Expr;
using ir::ExprPtr;
using ir::Statement;
using Kind = Expr::Kind;

// `op` is "+" or "-".
ExprPtr OffByOne(const ExprPtr& expr, const std::string& op) {
  return Binary(expr, op, Constant(expr->type, 1));
}

ExprPtr Renamed(Expr expr, const std::string& name) {
  expr.name = name;
  return ir::Make(std::move(expr));
}

ExprPtr WithOperand(Expr expr, int position, const ExprPtr& operand) {
  expr.operands[position] = operand;
  return ir::Make(std::move(expr));
}

ExprPtr Reinterpreted(const ExprPtr& expr, DataType type) {
  return ir::Make(
      {.kind = Kind::kReinterpret, .type = {type, expr->type.width}, .operands = {expr}});
}

// To f16's precision. The range stays that of f32, so no overflow gives the fault away.
ExprPtr RoundedLikeHalf(const ExprPtr& value) {
  const ExprPtr bits = Reinterpreted(value, DataType::kU32);
  return Reinterpreted(Binary(Binary(bits, "+", Constant(bits->type, 0x1000)), "&",
                              Constant(bits->type, 0xffffe000)),
                       DataType::kF32);
}

bool Is(const Expr& expr, Kind kind, std::initializer_list<absl::string_view> names) {
  return expr.kind == kind && std::ranges::count(names, expr.name) > 0;
}

// What a statement is about, in a word or two.
std::string Subject(const Statement& statement) {
  if (statement.kind == Statement::Kind::kIf) return "if";
  if (statement.targets.empty()) return "";
  const Expr& target = *statement.targets[0];
  const Expr* variable = VariableOf(target);
  return StrCat(statement.kind == Statement::Kind::kFor ? "for " : "",
                variable != nullptr ? variable->name : target.memory.name);
}

class FaultFinder {
 public:
  explicit FaultFinder(const ir::Function& function) : function_(function), flow_(function) {}

  std::vector<Fault> Find() && {
    SwapStrides();
    VisitBlock(function_.body, "the kernel");
    return std::move(faults_);
  }

 private:
  // Counts statements as ForEachStatement does.
  void VisitBlock(const std::vector<Statement>& block, const std::string& owner) {
    bool after_loop = false;
    for (size_t i = 0; i < block.size(); ++i) {
      const Statement& statement = block[i];
      ++number_;
      subject_ = Subject(statement);
      if (statement.kind == Statement::Kind::kBarrier) {
        Edit("barrier",
             StrCat("dropped in ", owner, ", between '", i > 0 ? Subject(block[i - 1]) : "",
                    "' and '", i + 1 < block.size() ? Subject(block[i + 1]) : "", "'"),
             Drop);
      }
      if (statement.kind == Statement::Kind::kFor)
        VisitLoop(statement, std::exchange(after_loop, true));
      if (statement.kind == Statement::Kind::kIf && !statement.otherwise.empty()) {
        Edit("tail", StrCat(ir::ExpressionText(*statement.values[0]), " loses its else"),
             [](Statement& branch) { branch.otherwise.clear(); });
      }
      if (statement.kind == Statement::Kind::kDeclare && !statement.values.empty())
        VisitDeclaration(statement);
      if (statement.kind == Statement::Kind::kAssign) TruncateHalfStore(statement);
      std::set<const Expr*> seen;
      for (const ExprPtr& target : statement.targets) VisitExpr(target, seen);
      for (const ExprPtr& value : statement.values) VisitExpr(value, seen);
      VisitBlock(statement.body, Subject(statement));
      VisitBlock(statement.otherwise, "else");
    }
  }

  void VisitLoop(const Statement& loop, bool after_loop) {
    const ExprPtr& end = loop.values[1];
    ReplaceValue("bound", loop, 1, OffByOne(end, "+"));
    ReplaceValue("tail", loop, 1, Binary(end, "-", loop.values[2]));
    if (after_loop && loop.values[0]->kind != Kind::kConstant) Edit("tail", "dropped", Drop);
  }

  void VisitDeclaration(const Statement& declaration) {
    const ExprPtr& variable = declaration.targets[0];
    if (IsInteger(variable->type.element) && flow_.Addresses(*variable)) {
      for (const char* op : {"+", "-"})
        ReplaceValue("index", declaration, 0, OffByOne(declaration.values[0], op));
    }
    if (!flow_.Accumulates(*variable)) return;
    faults_.push_back({"f16_sum", StrCat(subject_, ": rounded after each step"),
                       [variable](ir::Function& function) {
                         ForEachStatement(function.body, [&](Statement& statement) {
                           if (statement.kind != Statement::Kind::kAssign ||
                               VariableOf(*statement.targets[0]) != variable.get())
                             return;
                           statement.values[0] = RoundedLikeHalf(statement.values[0]);
                         });
                       }});
  }

  // The intermediate form has no other rounding for a store, so the fault is spelled out.
  void TruncateHalfStore(const Statement& store) {
    const Expr& target = *store.targets[0];
    if (target.kind != Kind::kElement || target.memory.element != DataType::kF16 ||
        target.type.element != DataType::kF32)
      return;
    Edit("rounding", "vstore_half_rte -> vstore_half_rtz", [](Statement& statement) {
      std::string text = ir::AssignmentText(*statement.targets[0], *statement.values[0]);
      text.replace(text.find("_rte"), 4, "_rtz");
      statement = {.kind = Statement::Kind::kEvaluate,
                   .values = {ir::Make({.kind = Kind::kVariable, .name = text})}};
    });
  }

  void VisitExpr(const ExprPtr& expr, std::set<const Expr*>& seen) {
    if (!seen.insert(expr.get()).second) return;
    if (expr->kind == Kind::kElement) ShiftElement(expr);
    if (Is(*expr, Kind::kBinary, {"<", "<=", ">", ">="})) VisitComparison(expr);
    if (Is(*expr, Kind::kCall, {"min", "max"}) && flow_.IsPosition(*expr)) {
      Replace("border", expr, expr->operands[0]);
      for (const char* op : {"+", "-"})
        Replace("bound", expr, WithOperand(*expr, 1, OffByOne(expr->operands[1], op)));
    }
    if (Is(*expr, Kind::kBinary, {">>", "/"}) && IsInteger(expr->type.element))
      RoundQuotientDown(expr);
    RoundFloatDifferently(expr);
    if (expr->kind == Kind::kVariable && IsZeroPoint(*expr)) {
      Replace("zero_point", expr, Constant(expr->type, 0));
      Replace("zero_point", expr, OffByOne(expr, "+"));
    }
    for (const ExprPtr& operand : expr->operands) VisitExpr(operand, seen);
  }

  void ShiftElement(const ExprPtr& element) {
    for (const char* op : {"+", "-"}) {
      Expr shifted = *WithOperand(*element, 0, OffByOne(element->operands[0], op));
      // A misaligned vector would crash, which is too easy to catch.
      shifted.aligned = false;
      Replace("index", element, ir::Make(std::move(shifted)));
    }
  }

  void VisitComparison(const ExprPtr& test) {
    if (!flow_.IsPosition(*test->operands[0]) || !flow_.IsPosition(*test->operands[1])) return;
    const std::string direction = test->name.substr(0, 1);
    Replace("bound", test, Renamed(*test, test->name == direction ? direction + "=" : direction));
    // `x < end` and `x >= 0` hold inside a tensor; `x >= end` and `x < 0` do not.
    const Expr& limit = *test->operands[1];
    const bool at_start = limit.kind == Kind::kConstant && limit.integer == 0;
    Replace("border", test, Constant(test->type, (direction == "<") != at_start));
  }

  // What is added before a division rounds it: up for a count of blocks, to nearest for data.
  void RoundQuotientDown(const ExprPtr& quotient) {
    ExprPtr dividend = quotient->operands[0];
    if (!Is(*dividend, Kind::kBinary, {"+"})) return;
    if (flow_.IsPosition(*quotient)) {
      const Expr& added = *dividend->operands[1];
      const Expr& by = *quotient->operands[1];
      if (added.kind != Kind::kConstant || by.kind != Kind::kConstant) return;
      if (added.integer + 1 != (quotient->name == "/" ? by.integer : int64_t{1} << by.integer))
        return;
      return Replace("tail", quotient, WithOperand(*quotient, 0, dividend->operands[0]));
    }
    while (Is(*dividend, Kind::kBinary, {"+"})) dividend = dividend->operands[0];
    Replace("rounding", quotient, WithOperand(*quotient, 0, dividend));
  }

  void RoundFloatDifferently(const ExprPtr& expr) {
    if (Is(*expr, Kind::kCast, {"_sat_rte"})) {
      Replace("rounding", expr, Renamed(*expr, "_sat_rtz"));
      const ExprPtr& real = expr->operands[0];
      Replace(
          "rounding", expr,
          WithOperand(
              *expr, 0,
              ir::Make(
                  {.kind = Kind::kCall, .type = real->type, .name = "round", .operands = {real}})));
    }
    if (Is(*expr, Kind::kCall, {"rint", "floor", "ceil", "trunc"})) {
      Replace("rounding", expr, Renamed(*expr, expr->name == "rint" ? "round" : "rint"));
    }
  }

  // A product's padding is filled with its operand's zero point.
  bool IsZeroPoint(const Expr& variable) const {
    if (!absl::StrContains(variable.name, "zero_point") && !absl::EndsWith(variable.name, "_fill"))
      return false;
    return std::ranges::any_of(function_.parameters, [&](const ir::Parameter& parameter) {
      return parameter.variable.get() == &variable;
    });
  }

  void SwapStrides() {
    const std::vector<ir::Parameter>& parameters = function_.parameters;
    for (auto a = parameters.begin(); a != parameters.end(); ++a) {
      for (auto b = a + 1; b != parameters.end(); ++b) {
        if (!CanBeConfused(a->argument, b->argument)) continue;
        const Replacements swap = {{a->variable, b->variable}, {b->variable, a->variable}};
        faults_.push_back(
            {"strides", StrCat(a->name, " <-> ", b->name), [swap](ir::Function& function) {
               ForEachStatement(function.body,
                                [&](Statement& statement) { ReplaceIn(statement, swap); });
             }});
      }
    }
  }

  // Two strides of one tensor, the only strides of two tensors, or a window's strides on two axes.
  bool CanBeConfused(const KernelArgument& a, const KernelArgument& b) const {
    if (a.kind != b.kind || a.dtype != b.dtype) return false;
    if (a.kind == KernelArgument::Kind::kScalar)
      return absl::StrContains(a.name, "stride") && absl::StrContains(b.name, "stride");
    const auto strides_of = [&](const std::string& tensor) {
      return std::ranges::count_if(function_.parameters, [&](const ir::Parameter& parameter) {
        return parameter.argument.kind == KernelArgument::Kind::kStride &&
               parameter.argument.name == tensor;
      });
    };
    return a.kind == KernelArgument::Kind::kStride &&
           (a.name == b.name || (strides_of(a.name) == 1 && strides_of(b.name) == 1));
  }

  // These three act on the statement being visited.
  void Edit(const char* kind, const std::string& change,
            const std::function<void(Statement&)>& edit) {
    faults_.push_back({kind, subject_.empty() ? change : StrCat(subject_, ": ", change),
                       AtStatement(number_, edit)});
  }

  void Replace(const char* kind, const ExprPtr& from, const ExprPtr& to) {
    Edit(kind, StrCat(ir::ExpressionText(*from), " -> ", ir::ExpressionText(*to)),
         [from, to](Statement& statement) { ReplaceIn(statement, {{from, to}}); });
  }

  void ReplaceValue(const char* kind, const Statement& visited, int position, const ExprPtr& to) {
    Edit(kind,
         StrCat(ir::ExpressionText(*visited.values[position]), " -> ", ir::ExpressionText(*to)),
         [position, to](Statement& statement) { statement.values[position] = to; });
  }

  const ir::Function& function_;
  const Dataflow flow_;
  int number_ = 0;
  std::string subject_;
  std::vector<Fault> faults_;
};

}  // namespace

std::vector<Fault> FaultsOf(const ir::Function& function) { return FaultFinder(function).Find(); }

}  // namespace tessera::mutation
