#include "cl/targets/cpu/pocl.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cl/writer/operations.h"

namespace tessera {
namespace {

using ir::Expr;
using ir::ExprPtr;
using writer::Tile;

// Text that the emitter passes on as it is.
ExprPtr Verbatim(std::string text) {
  return ir::Make({.kind = Expr::Kind::kVariable, .name = std::move(text)});
}

Tile HighHalf(const Tile& a, const Tile& b) {
  const DataType wide = IsSigned(a.dtype()) ? DataType::kS64 : DataType::kU64;
  return Cast((Cast(a, wide) * Cast(b, wide)) >> 32, a.dtype());
}

// The lanes of a few vectors, by shuffles of two at a time. Null if `compose` is anything else.
ExprPtr AsShuffles(const Expr& compose) {
  const int width = compose.type.width;
  if (std::ssize(compose.operands) != width || compose.type.element == DataType::kBool)
    return nullptr;
  std::vector<ExprPtr> sources;
  for (const ExprPtr& lane : compose.operands) {
    if (lane->kind != Expr::Kind::kLanes || lane->operands[0]->kind != Expr::Kind::kVariable ||
        lane->operands[0]->type.width != compose.operands[0]->operands[0]->type.width) {
      return nullptr;
    }
    if (std::ranges::count(sources, lane->operands[0]) == 0) sources.push_back(lane->operands[0]);
  }
  const int source_width = sources[0]->type.width;
  if (sources.size() > 2 && (source_width != width || 2 * std::ssize(sources) > width))
    return nullptr;
  if (sources.size() == 1) sources.push_back(sources[0]);
  ExprPtr merged = sources[0];
  for (size_t next = 1; next < sources.size(); ++next) {
    Expr call{.kind = Expr::Kind::kCall,
              .type = compose.type,
              .name = "__builtin_shufflevector",
              .operands = {merged, sources[next]}};
    for (int i = 0; i < width; ++i) {
      const Expr& lane = *compose.operands[i];
      const int64_t earlier = next == 1 ? lane.integer : i;
      const bool joins = lane.operands[0] == sources[next];
      call.operands.push_back(Tile(joins ? source_width + lane.integer : earlier).expr());
    }
    merged = ir::Make(std::move(call));
  }
  return merged;
}

class BuiltInRewriter {
 public:
  // From version 6 on, pocl needs a Clang that has the elementwise built-in functions.
  explicit BuiltInRewriter(int version) : has_elementwise_(version >= 6) {}

  void Rewrite(std::vector<ir::Statement>& block) {
    for (ir::Statement& statement : std::exchange(block, {})) {
      Rewrite(statement.body);
      Rewrite(statement.otherwise);
      block_ = &block;
      // A loop evaluates its bounds anew, so no part of them can be declared before it.
      if (statement.kind != ir::Statement::Kind::kFor) {
        for (ExprPtr& target : statement.targets) target = Rewritten(target);
        for (ExprPtr& value : statement.values) value = Rewritten(value);
      }
      block.push_back(std::move(statement));
    }
  }

  void DeclareTypes(std::vector<ir::Statement>& body) const {
    for (const auto& [name, declaration] : types_)
      body.insert(body.begin(), {.kind = ir::Statement::Kind::kEvaluate, .values = {declaration}});
  }

 private:
  ExprPtr Rewritten(ExprPtr expr) {
    for (size_t i = 0; i < expr->operands.size(); ++i) {
      ExprPtr operand = Rewritten(expr->operands[i]);
      if (operand == expr->operands[i]) continue;
      Expr copy = *expr;
      copy.operands[i] = std::move(operand);
      expr = ir::Make(std::move(copy));
    }
    const auto [type, width] = expr->type;
    const auto operand = [&](int i) { return Tile::Of(expr->operands[i]); };
    if (expr->kind == Expr::Kind::kElement && !expr->aligned && width > 1 && width != 3 &&
        type != DataType::kF16 && (type != DataType::kF32 || expr->memory.element == type)) {
      return ThroughPointer(*expr);
    }
    if (expr->kind == Expr::Kind::kCompose) {
      const ExprPtr shuffles = AsShuffles(*expr);
      return shuffles != nullptr ? shuffles : expr;
    }
    const std::string& name = expr->name;
    if (expr->kind == Expr::Kind::kCall && name == "mul_hi" && SizeOf(type) == 4)
      return HighHalf(operand(0), operand(1)).expr();
    if (expr->kind == Expr::Kind::kCall && type == DataType::kF32 && has_elementwise_ &&
        (name == "rint" || name == "floor" || name == "ceil" || name == "trunc")) {
      Expr call = *expr;
      call.name = "__builtin_elementwise_" + (name == "rint" ? "roundeven" : name);
      return ir::Make(std::move(call));
    }
    if (expr->kind == Expr::Kind::kCast && name == "_sat_rte" && SizeOf(type) <= 4 &&
        type != DataType::kU32 && operand(0).dtype() == DataType::kF32) {
      return RoundedAndSaturated(Named(operand(0)), type).expr();
    }
    return expr;
  }

  // No other name has a capital.
  Tile Named(const Tile& value) {
    const ExprPtr variable = ir::Make({.kind = Expr::Kind::kVariable,
                                       .type = value.expr()->type,
                                       .name = absl::StrCat("Term", terms_++)});
    block_->push_back(
        {.kind = ir::Statement::Kind::kDeclare, .targets = {variable}, .values = {value.expr()}});
    return Tile::Of(variable);
  }

  // To an integer of at most 32 bits, but not u32.
  Tile RoundedAndSaturated(const Tile& x, DataType type) {
    constexpr double kBelowS32Limit = 0x1p31 - 128;
    const auto low = static_cast<double>(MinOf(type));
    const double high = std::min(static_cast<double>(MaxOf(type)), kBelowS32Limit);
    const Tile number = Named(Select(IsNan(x), 0.0, x));
    const Tile above = Named(Select(number > low, number, low));
    const Tile near = Named(Select(above < high, above, high));
    const Tile whole = Cast(Tile::Of(Rewritten(RoundToEven(near).expr())), DataType::kS32);
    return type == DataType::kS32 ? Select(x > high, INT32_MAX, whole) : Cast(whole, type);
  }

  // Clang lets a typedef lower a vector's alignment.
  ExprPtr ThroughPointer(const Expr& element) {
    const auto [type, width] = element.type;
    const std::string name = absl::StrCat("Unaligned_", NameOf(type), "x", width);
    const char* integer = SizeOf(type) == 1   ? "char"
                          : SizeOf(type) == 2 ? "short"
                          : SizeOf(type) == 4 ? "int"
                                              : "long";
    types_[name] = Verbatim(absl::StrCat(
        "typedef ", IsSigned(type) || IsFloat(type) ? "" : "u", IsFloat(type) ? "float" : integer,
        width, " __attribute__((aligned(1))) ", name));
    const char* space = element.memory.space == ir::Space::kLocal ? "__local" : "__global";
    const ExprPtr pointer =
        ir::Make({.kind = Expr::Kind::kBinary,
                  .type = {DataType::kS64},
                  .name = "+",
                  .operands = {Verbatim(element.memory.name), element.operands[0]}});
    // The emitter spells this as a call, which here is a cast of the operand.
    return ir::Make({.kind = Expr::Kind::kCall,
                     .type = element.type,
                     .name = absl::StrCat("*(", space, " ", name, "*)"),
                     .operands = {pointer}});
  }

  bool has_elementwise_;
  std::map<std::string, ExprPtr> types_;
  std::vector<ir::Statement>* block_ = nullptr;  // Up to the statement that is being rewritten.
  int terms_ = 0;
};

}  // namespace

int PoclVersion(const DeviceInfo& device) {
  if (device.kind != DeviceKind::kCpu || device.platform != "Portable Computing Language") return 0;
  int major = 1;
  std::from_chars(std::to_address(device.driver_version.begin()),
                  std::to_address(device.driver_version.end()), major);
  return major;
}

void AvoidSlowBuiltIns(ir::Function& function, int version) {
  BuiltInRewriter rewriter(version);
  rewriter.Rewrite(function.body);
  rewriter.DeclareTypes(function.body);
}

}  // namespace tessera
