// Random numbers. Each node has a key of its own, and each run another counter.

#include "core/ops/random.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <random>
#include <vector>

#include "core/ops/indexing.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

using enum Binary::Function;
using enum DataType;
using Distribution = RandomNumbers::Distribution;

// Mixes the seed with the name of the node's output, which is the same at every shape. The standard
// fixes what seed_seq gives, so a seeded model draws the same numbers everywhere. Resolve has
// given a seed to each node that had none.
ValueId RandomKey(Translation& t) {
  std::vector<uint32_t> entropy = {std::bit_cast<uint32_t>(t.Real("seed", 0))};
  for (const std::string& name : t.node().outputs) {
    for (const char letter : name) entropy.push_back(static_cast<unsigned char>(letter));
  }
  std::array<uint32_t, 2> words = {};
  std::seed_seq(entropy.begin(), entropy.end()).generate(words.begin(), words.end());
  HostTensor key(kU64, {});
  std::memcpy(key.bytes().data(), words.data(), sizeof(words));
  return t.Constant(key);
}

ValueId Drawn(Translation& t, Distribution distribution, const Dims& shape, DataType type = kF32) {
  const ValueId key = RandomKey(t);
  t.CheckRank(std::ssize(shape));
  return t.Apply(RandomNumbers{shape, distribution}, {{"key", key}, {"counter", t.RunCounter()}},
                 OfType(type));
}

DataType ResultType(Translation& t, DataType fallback) {
  return t.HasAttribute("dtype") ? t.Type(t.Integer("dtype")) : fallback;
}

void TranslateRandom(Distribution distribution, bool like_input, Translation& t) {
  const bool uniform = distribution == Distribution::kUniform;
  const float offset = t.Real(uniform ? "low" : "mean", 0);
  const float scale = uniform ? t.Real("high", 1) - offset : t.Real("scale", 1);
  Require(t, like_input || t.HasAttribute("shape"), "the attribute 'shape' is missing");
  const TensorInfo like = like_input ? t.Info(t.Input(0)) : OfType(kF32);
  const Dims shape = like_input ? like.shape : t.Integers("shape");
  const DataType type = ResultType(t, like.dtype);
  Require(t, IsFloat(type), "the result would be ", NameOf(type), ", but must be a float");
  // Numbers that are drawn in their own type cannot round up to 1.
  if (offset == 0 && scale == 1 && type != kF64)
    return t.SetOutput(0, Drawn(t, distribution, shape, type));
  const Unary spread = {.function = Unary::Function::kLinear, .alpha = scale, .beta = offset};
  t.SetOutput(0, t.Cast(t.Apply(spread, {{"src", Drawn(t, distribution, shape)}}), type));
}

ValueId IsLess(Translation& t, ValueId a, ValueId b) {
  return t.Apply(Relation{Relation::Function::kLess}, {{"a", a}, {"b", b}}, OfType(kBool));
}

ValueId ProbabilityInput(Translation& t) {
  return t.Cast(TypedInput(t, 0, {kF32, kF16, kBF16, kF64}), kF32);
}

void TranslateBernoulli(Translation& t) {
  const TensorInfo given = t.Info(t.Input(0));
  const DataType type = ResultType(t, given.dtype);
  const ValueId uniform = Drawn(t, Distribution::kUniform, given.shape);
  t.SetOutput(0, t.Cast(IsLess(t, uniform, ProbabilityInput(t)), type));
}

// The running sums of each row's weights. They are integers, so a class of weight 0 adds exactly
// nothing in any order of summation, and is never drawn. As in ONNX Runtime, that is the weight of
// a logit that is not finite.
ValueId RunningWeights(Translation& t, ValueId logits, int64_t classes) {
  const ValueId odd = t.Apply(Classify{true, true, true}, {{"src", logits}}, OfType(kBool));
  const ValueId finite =
      Selected(t, odd, t.Scalar(kF32, std::numeric_limits<float>::lowest()), logits);
  const ValueId most = Reduced(t, Reduce::Function::kMax, finite, {1}, /*keep_axes=*/true);
  const ValueId weights = ApplyUnary(t, Unary::Function::kExp, t.Combine(kSubtract, finite, most));
  const int bits = 52 - static_cast<int>(std::bit_width(static_cast<uint64_t>(classes)));
  return t.Apply(CumulativeSum{},
                 {{"src", t.Cast(Scaled(t, weights, std::ldexp(1.0f, bits)), kS64)}});
}

// Inverts the cumulative distribution, by a binary search for all samples at once.
void TranslateMultinomial(Translation& t) {
  const DataType type = ResultType(t, kS32);
  const int64_t samples = t.Integer("sample_size", 1);
  Require(t, type == kS32 || type == kS64, "dtype is ", NameOf(type), ", but must be s32 or s64");
  const ValueId logits = ProbabilityInput(t);
  if (!RequireRank(t, 0, 2, 2)) return;
  const Dims shape = {t.Info(logits).dim(0), samples};
  const int64_t classes = t.Info(logits).dim(1);
  if (!Require(t, classes > 0, "there is no class to draw")) return;
  const auto number = [&](int64_t value) { return t.Scalar(kS64, static_cast<double>(value)); };
  const ValueId sums = RunningWeights(t, logits, classes);

  // floor(uniform * total), in two parts that do not overflow.
  constexpr int kSteps = 1 << 24;
  const ValueId steps = t.Cast(Scaled(t, Drawn(t, Distribution::kUniform, shape), kSteps), kS64);
  const ValueId total = Sliced(t, sums, 1, classes - 1, classes);
  const ValueId high = t.Combine(kMultiply, t.Combine(kShiftRight, total, number(24)), steps);
  const ValueId low = t.Combine(kMultiply, t.Combine(kAnd, total, number(kSteps - 1)), steps);
  const ValueId target = t.Combine(kAdd, high, t.Combine(kShiftRight, low, number(24)));

  ValueId passed = Iota(t, kS64, shape, 0, 0);
  for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(classes - 1)); step > 0;
       step /= 2) {
    const ValueId probe =
        t.Combine(kMin, t.Combine(kAdd, passed, number(step - 1)), number(classes - 1));
    const ValueId sum = t.Apply(GatherElements{.axis = 1}, {{"src", sums}, {"indices", probe}});
    passed = Selected(t, IsLess(t, target, sum), passed, t.Combine(kAdd, passed, number(step)));
  }
  t.SetOutput(0, t.Cast(passed, type));
}

}  // namespace

void AddRandomTranslators(Translators& all) {
  using enum RandomNumbers::Distribution;
  const auto add = [&](const char* type, std::function<void(Translation&)> translate) {
    all[type] = {.translate = std::move(translate), .random = true};
  };
  add("RandomUniform", std::bind_front(TranslateRandom, kUniform, false));
  add("RandomUniformLike", std::bind_front(TranslateRandom, kUniform, true));
  add("RandomNormal", std::bind_front(TranslateRandom, kNormal, false));
  add("RandomNormalLike", std::bind_front(TranslateRandom, kNormal, true));
  add("Bernoulli", TranslateBernoulli);
  add("Multinomial", TranslateMultinomial);
}

}  // namespace tessera::graph::onnx
