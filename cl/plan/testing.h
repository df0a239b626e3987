// An operator with handwritten recipes, to test planning apart from the real kernels.

#ifndef TESSERA_CL_PLAN_TESTING_H_
#define TESSERA_CL_PLAN_TESTING_H_

#include <string>
#include <vector>

#include "cl/abi/recipe.h"
#include "cl/runtime/testing.h"
#include "core/ops/operator.h"
#include "core/ops/problem.h"

namespace tessera {

// y = 6 * x, on f32 matrices.
struct Sextuple {
  static const Signature& signature() {
    static const Signature* const signature =
        new Signature{.name = "sextuple",
                      .slots = {{"x"}, {"y", Slot::Role::kOutput}},
                      .dtypes = {DataType::kF32}};
    return *signature;
  }
  void Visit(AttributeVisitor& /*visitor*/) {}
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const {
    return TensorInfos{{"y", F32(tensors.at("x").shape)}};
  }
};

inline Launch Scale(double factor, const TensorView& from, const TensorView& to) {
  return {.kernel = AffineSource(factor),
          .window = Window::Of({to.info.dim(1), to.info.dim(0)}),
          .tensors = {{"x", from}, {"y", to}}};
}

// "direct" is one kernel and may run in place; "staged" passes through two temporaries; "packed"
// does half of the work when it is bound; and no device can launch "oversized".
inline absl::StatusOr<Recipe> WriteSextuple(const Problem& problem, const DeviceInfo& /*device*/,
                                            const Variant& variant) {
  const TensorView x = {"x", problem.tensor("x")};
  const TensorView y = {"y", problem.tensor("y")};
  const TensorView t = {"t", F32(x.info.shape)};
  const TensorView u = {"u", t.info};
  Recipe recipe = {.launches = {Scale(6, x, y)}, .in_place_inputs = {"x"}};
  if (variant.family == "staged") {
    recipe = {{{"t", t.info}, {"u", u.info}}, {Scale(2, x, t), Scale(3, t, u), Scale(1, u, y)}};
  } else if (variant.family == "packed") {
    recipe = {{{"t", t.info, /*persistent=*/true}}, {Scale(2, x, t), Scale(3, t, y)}};
    recipe.launches[0].phase = Launch::Phase::kBind;
  } else if (variant.family == "oversized") {
    recipe.launches[0].kernel.required_local_size = {1 << 20, 1, 1};
  } else if (variant.family != "direct") {
    return InvalidArgument("there is no family ", variant.family);
  }
  return recipe;
}

inline Implementation ImplementationOf(const Sextuple& /*op*/) {
  return {
      [](const Problem&, const DeviceInfo&) { return Choice{{"staged"}, "It is the default."}; },
      [](const Problem&, const DeviceInfo&) { return std::vector<Variant>{{"direct"}}; },
      WriteSextuple};
}

inline Problem SextupleProblem(const Dims& shape = {2, 3}) {
  return Must(Problem::Create(Sextuple(), {{"x", F32(shape)}}));
}

}  // namespace tessera

#endif  // TESSERA_CL_PLAN_TESTING_H_
