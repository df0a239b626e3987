#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "conformance/graphs/patterns.h"

namespace tessera::conformance::patterns {
namespace {

// Codes of TensorProto.DataType.
constexpr int64_t kFloat = 1;
constexpr int64_t kFloat16 = 10;

// A constant that is now and then slightly off, which no pass may take for the exact number.
Value MaybeNearMiss(ModelBuilder& b, double number) {
  return b.Scalar(b.OneIn(12) ? number * 1.0004 : number);
}

Value Squared(ModelBuilder& b, const Value& x) {
  return b.OneIn(2) ? b.Apply("Mul", {x, x}) : b.Apply("Pow", {x, MaybeNearMiss(b, 2)});
}

Value Gelu(ModelBuilder& b, const Value& x) {
  Value gate;
  if (b.OneIn(2)) {
    gate = b.Apply("Erf", {b.Apply("Div", {x, MaybeNearMiss(b, std::numbers::sqrt2)})});
  } else {
    const Value cubic =
        b.Apply("Mul", {b.Apply("Pow", {x, MaybeNearMiss(b, 3)}), MaybeNearMiss(b, 0.044715)});
    gate = b.Apply("Tanh", {b.Apply("Mul", {b.Apply("Add", {x, cubic}),
                                            MaybeNearMiss(b, std::sqrt(2 / std::numbers::pi))})});
  }
  return b.Apply("Mul", {b.Apply("Mul", {x, MaybeNearMiss(b, 0.5)}),
                         b.Apply("Add", {gate, MaybeNearMiss(b, 1)})});
}

// Rounds a new input to f16 and back. An earlier node's result would not do, as its own rounding
// error could tip this rounding either way.
Value RoundedInput(ModelBuilder& b, const Dims& shape) {
  Value x = b.Input(b.AdversarialData(shape));
  if (b.floats() != ModelBuilder::Floats::kF32) return x;
  return b.Apply("Cast", {b.Apply("Cast", {x}, {{"to", kFloat16}})}, {{"to", kFloat}});
}

// A softmax or a layer norm as JAX writes it: each reduction drops its axis, and a reshape puts
// that back.
Value JaxNorm(ModelBuilder& b, const Value& x) {
  Dims kept = b.ShapeOf(x);
  const int64_t axis = b.Between(1, 3);
  const auto count = static_cast<double>(std::max<int64_t>(std::exchange(kept[axis], 1), 1));
  const auto reduced = [&](const char* type, const Value& of) {
    return b.Apply(type, {of, b.Integers({axis})}, {{"keepdims", 0}});
  };
  const auto per_row = [&](const Value& of) {
    return b.Apply("Reshape", {of, b.Integers(kept)}, {{"allowzero", 1}});
  };
  if (b.OneIn(2)) {
    const Value greatest = b.Apply("Max", {b.Scalar(-HUGE_VAL), reduced("ReduceMax", x)});
    const Value powers = b.Apply("Exp", {b.Apply("Sub", {x, per_row(greatest)})});
    return b.Apply("Div", {powers, per_row(reduced("ReduceSum", powers))});
  }
  const auto mean = [&](const Value& of) {
    return b.Apply("Div", {reduced("ReduceSum", of), b.Scalar(count)});
  };
  const Value centre = mean(x);
  const Value difference = b.Apply("Sub", {mean(Squared(b, x)), b.Apply("Mul", {centre, centre})});
  const Value variance = per_row(b.Apply("Max", {b.Scalar(0), difference}));
  const Value root = b.Apply("Sqrt", {b.Apply("Add", {variance, b.Scalar(1e-3)})});
  const Value factor = b.Apply(
      "Mul", {b.Apply("Reciprocal", {root}), b.Constant(b.Uniform({b.ShapeOf(x)[3]}, -2, 2))});
  return b.Apply("Mul", {b.Apply("Sub", {x, per_row(centre)}), factor});
}

}  // namespace

Value Activation(ModelBuilder& b, const Value& x) {
  switch (b.Between(0, 5)) {
    case 0:
      return Gelu(b, x);
    case 1:
      return b.Apply("Mul", {x, b.Apply("Sigmoid", {x})});
    case 2:
      return b.Apply("Clip", {x, b.Scalar(0), b.Scalar(6)});
    case 3: {  // A hard swish, as Paddle writes it.
      const Value shifted = b.Apply("Add", {x, MaybeNearMiss(b, 3)});
      const Value gate = b.Apply("Clip", {shifted, b.Scalar(0), MaybeNearMiss(b, 6)});
      return b.Apply("Div", {b.Apply("Mul", {x, gate}), MaybeNearMiss(b, 6)});
    }
    default:
      return b.Apply(b.Pick({"Relu", "Relu", "LeakyRelu", "Tanh", "Sigmoid", "HardSwish"}), {x});
  }
}

Value Norm(ModelBuilder& b, const Value& x) {
  if (b.OneIn(5)) return JaxNorm(b, x);
  const Value axes = b.Integers(b.Pick({Dims{-1}, Dims{-1}, Dims{2, 3}, Dims{1}}));
  const auto mean = [&](const Value& of) { return b.Apply("ReduceMean", {of, axes}); };
  const auto root = [&](const Value& of) {
    return b.Apply("Sqrt", {b.Apply("Add", {of, b.Scalar(b.Pick({1e-3, 1e-5}))})});
  };
  const auto parameter = [&] { return b.Constant(b.Uniform({b.ShapeOf(x)[3]}, -2, 2)); };
  Value y;
  switch (b.Between(0, 6)) {
    case 0:
      y = b.Apply("Sub", {x, mean(x)});
      y = b.Apply("Div", {y, root(mean(Squared(b, y)))});
      break;
    case 1:
      y = b.Apply("Mul", {x, b.Apply("Reciprocal", {root(mean(Squared(b, x)))})});
      break;
    case 2: {  // As TensorFlow writes it.
      const Value centre = mean(x);
      const Value variance = mean(Squared(b, b.Apply("Sub", {x, centre})));
      const Value factor = b.Apply("Mul", {b.Apply("Reciprocal", {root(variance)}), parameter()});
      return b.Apply("Add", {b.Apply("Mul", {x, factor}),
                             b.Apply("Sub", {parameter(), b.Apply("Mul", {centre, factor})})});
    }
    case 3:
      y = b.Apply("Div", {x, root(b.Apply("ReduceSum", {Squared(b, x), axes}))});
      break;
    case 4:  // Divisive normalization, whose sum is a layer.
      y = b.Apply("MatMul", {Squared(b, x), b.Constant(b.Uniform(Dims(2, b.ShapeOf(x)[3]), 0, 1))});
      y = b.Apply("Div", {x, root(y)});
      break;
    case 5:  // A log-softmax, step by step.
      y = b.Apply("Sub", {x, b.Apply("ReduceMax", {x, axes})});
      return b.Apply("Sub",
                     {y, b.Apply("Log", {b.Apply("ReduceSum", {b.Apply("Exp", {y}), axes})})});
    default:
      y = b.Apply("LayerNormalization", {x, parameter()});
  }
  if (b.OneIn(2)) y = b.Apply("Mul", {y, parameter()});
  return b.OneIn(2) ? b.Apply("Add", {y, parameter()}) : y;
}

Value ElementwiseChain(ModelBuilder& b, const Value& x) {
  const Dims shape = b.ShapeOf(x);
  std::vector<Value> values = {x};
  for (int64_t left = b.Between(2, 5); left > 0; --left) {
    const Value last = values.back();
    const Value other = values[b.Between(0, std::ssize(values) - 1)];
    switch (b.Between(0, 5)) {
      case 0:
        values.push_back(Activation(b, last));
        break;
      case 1: {  // Constants to fold, whose squares may pass f16's range.
        const Value root =
            b.Constant(b.Uniform({b.OneIn(2) ? shape[3] : 1}, 1, b.Pick({2.0, 900.0})));
        values.push_back(b.Apply("Div", {last, b.Apply("Sqrt", {b.Apply("Mul", {root, root})})}));
        break;
      }
      case 2:
        values.push_back(b.Apply("Where", {b.Apply("Less", {last, other}), last, other}));
        break;
      case 3:
        values.push_back(b.Apply("Sub", {RoundedInput(b, shape), last}));
        break;
      default:
        values.push_back(b.Apply(b.Pick({"Add", "Mul", "Max"}), {last, other}));
    }
  }
  return values.back();
}

Value Rearrangement(ModelBuilder& b, const Value& x) {
  Dims shape = b.ShapeOf(x);
  const int64_t axis = b.Between(0, 3);
  const int64_t other = b.Between(0, 3);
  const int64_t size = shape[axis];
  switch (b.Between(0, 6)) {
    case 0: {
      Dims order = {0, 1, 2, 3};
      std::swap(order[axis], order[other]);
      return b.Apply("Transpose", {x}, {{"perm", order}});
    }
    case 1:
      shape[axis] = 1;
      shape[other] *= size;
      return b.Apply("Reshape", {x, b.Integers(shape)}, {{"allowzero", 1}});
    case 2: {  // It may leave nothing.
      const int64_t step = b.Pick({-1, 1, 2});
      return b.Apply(
          "Slice",
          {x, b.Integers({b.Between(0, size - (size > 0 && !b.OneIn(4) ? 1 : 0))}),
           b.Integers({step < 0 ? -size - 1 : size}), b.Integers({axis}), b.Integers({step})});
    }
    case 3:
      return b.Apply("Split", {x, b.Integers({size / 2, size - size / 2})}, {{"axis", axis}}, 2);
    case 4:
      return b.Apply("Concat", {b.OneIn(2) ? x : Activation(b, x), x}, {{"axis", axis}});
    case 5: {  // Its indices are often evenly spaced.
      Dims indices(size > 0 ? b.Between(1, 3) : 0);
      for (int64_t& index : indices) index = b.Between(-size, size - 1);
      return b.Apply("Gather", {x, b.Integers(indices)}, {{"axis", axis}});
    }
    default:
      Dims repeats = {1, 1, 1, 1};
      repeats[axis] = 2;
      return b.Apply("Tile", {x, b.Integers(repeats)});
  }
}

}  // namespace tessera::conformance::patterns
