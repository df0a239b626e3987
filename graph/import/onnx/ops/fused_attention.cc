// ONNX Runtime's own Attention and MultiHeadAttention, which differ from ONNX's in their masks, and
// in doing some of the projection.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "core/ops/attention.h"
#include "core/ops/matrix.h"
#include "core/ops/movement.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

using enum Binary::Function;
using enum DataType;

// The attributes that both operators have.
struct HeadSettings {
  explicit HeadSettings(Translation& t)
      : heads(t.Integer("num_heads")),
        scale(t.Real("scale", 0)),
        penalty(t.Real("mask_filter_value", -10000)),
        causal(t.Integer("unidirectional", 0) != 0) {
    SupportsSetting(t, scale >= 0, "a negative scale");
    Require(t, heads > 0, "num_heads=", heads, " must be positive");
  }

  int64_t heads;
  float scale;
  float penalty;  // Is added to the score of a masked key.
  bool causal;
};

// From [batch, positions, features] to [batch, heads, positions, depth].
ValueId ByHead(Translation& t, ValueId value, int64_t heads) {
  const Dims shape = t.Info(value).shape;
  if (!t.ok() ||
      !Require(t, shape.size() == 3 && shape[2] % heads == 0, FormatDims(shape),
               " is not a batch of sequences whose features num_heads=", heads, " divides"))
    return value;
  return t.Permuted(t.Reshaped(value, {shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
}

// One position of an axis, without the axis.
ValueId PlaneOf(Translation& t, ValueId value, int axis, int64_t position) {
  if (!t.ok()) return value;
  Dims shape = t.Info(value).shape;
  shape.erase(shape.begin() + axis);
  return t.Reshaped(Sliced(t, value, axis, position, position + 1), shape);
}

// Which keys a mask leaves, in a shape that broadcasts to `scores`.
std::optional<ValueId> UnmaskedKeys(Translation& t, size_t index, const Dims& scores,
                                    int64_t past) {
  const auto [batch, queries, keys] = std::array{scores[0], scores[2], scores[3]};
  ValueId mask = TypedInput(t, index, {kS32});
  const Dims shape = t.Info(mask).shape;
  const auto holds = [&](ValueId a, Relation::Function relation, ValueId b) {
    return t.Apply(Relation{relation}, {{"a", a}, {"b", b}}, OfType(kBool));
  };
  // Each sample's count of keys, and then perhaps its first key, or offsets that repeat the counts.
  if (shape == Dims{batch} || shape == Dims{2 * batch} || shape == Dims{3 * batch + 2}) {
    const ValueId positions = Iota(t, kS32, {keys}, 0, 1);
    const auto limits = [&](int64_t first) {
      return t.Reshaped(Sliced(t, mask, 0, first, first + batch), {batch, 1, 1, 1});
    };
    const ValueId before_end = holds(positions, Relation::Function::kLess, limits(0));
    if (shape[0] != 2 * batch) return before_end;
    return t.Combine(kAnd, before_end,
                     holds(positions, Relation::Function::kGreaterEqual, limits(batch)));
  }
  if (shape == Dims{batch, keys}) {
    mask = t.Reshaped(mask, {batch, 1, 1, keys});
  } else if (shape == Dims{batch, 1} || shape == Dims{1, 1}) {
    return std::nullopt;  // It would shift all scores of a query alike.
  } else if (shape == Dims{batch, queries, keys}) {
    mask = t.Reshaped(mask, {batch, 1, queries, keys});
  } else {
    // A square for the longest sequence.
    Require(t,
            shape.size() == 4 && shape == Dims{batch, 1, shape[2], shape[2]} &&
                shape[2] >= std::max(keys, past + queries),
            "the mask is ", FormatDims(shape), ", which does not fit scores of ",
            FormatDims(scores));
    mask = Sliced(t, Sliced(t, mask, 2, past, past + queries), 3, 0, keys);
  }
  return holds(mask, Relation::Function::kGreater, t.Scalar(kS32, 0));
}

// The mask is input `mask`, and the bias of the scores is input 5.
ValueId Attended(Translation& t, const HeadSettings& settings, ValueIds inputs, int64_t past,
                 size_t mask) {
  if (!t.ok()) return inputs["query"];
  const TensorInfo query = t.Info(inputs["query"]);
  const int64_t value_depth = t.Info(inputs["value"]).dim(3);
  Supports(t, std::max(query.dim(3), value_depth) <= Attention::kMaxDepth, "a head size over ",
           Attention::kMaxDepth);
  const Dims scores = {query.dim(0), query.dim(1), query.dim(2), t.Info(inputs["key"]).dim(2)};
  if (const auto kept = t.HasInput(mask) ? UnmaskedKeys(t, mask, scores, past) : std::nullopt)
    inputs["mask"] = Selected(t, *kept, t.Scalar(kF32, 0), t.Scalar(kF32, settings.penalty));
  if (t.HasInput(5)) inputs[inputs.contains("mask") ? "bias" : "mask"] = FloatInput(t, 5);
  // ONNX Runtime lets a lone query see every key.
  const bool causal = settings.causal && query.dim(2) > 1;
  // Its providers disagree on which keys those are.
  Supports(t, !causal || past > 0 || scores[3] <= scores[2],
           "unidirectional=1 with more keys than queries, and no past,");
  const Attention op = {.scale = settings.scale, .causal = causal, .past = causal ? past : 0};
  return t.Reshaped(t.Permuted(t.Apply(op, inputs, query), {0, 2, 1, 3}),
                    {query.dim(0), query.dim(2), query.dim(1) * value_depth});
}

// Without weights, as QAttention expands to, the input is projected already.
void TranslateFusedAttention(Translation& t) {
  const HeadSettings settings(t);
  Dims sizes = t.Integers("qkv_hidden_sizes");
  t.Integer("rotary_embedding_dim", 0);
  for (const char* flag : {"do_rotary", "past_present_share_buffer"})
    SupportsSetting(t, t.Integer(flag, 0) == 0, flag);
  ValueId all = FloatInput(t, 0);
  if (!RequireRank(t, 0, 3, 3)) return;
  if (t.HasInput(1) && RequireRank(t, 1, 2, 2))
    all = t.Apply(MatMul{}, {{"a", all}, {"b", t.Input(1)}}, t.Info(all));
  if (!t.ok()) return;
  const int64_t width = t.Info(all).dim(2);
  if (t.HasInput(2) && RequireShape(t, 2, {width})) all = t.Combine(kAdd, all, t.Input(2));
  if (sizes.empty()) sizes.assign(3, width / 3);
  const auto fits = [&](int64_t size) { return size > 0 && size < width; };
  if (!Require(t,
               sizes.size() == 3 && std::ranges::all_of(sizes, fits) &&
                   sizes[0] + sizes[1] + sizes[2] == width,
               "the ", width, " projected features do not split into ", FormatDims(sizes)))
    return;
  const auto part = [&](int64_t first, int64_t size) {
    return ByHead(t, Sliced(t, all, 2, first, first + size), settings.heads);
  };
  ValueIds inputs = {{"query", part(0, sizes[0])},
                     {"key", part(sizes[0], sizes[1])},
                     {"value", part(width - sizes[2], sizes[2])}};
  int64_t past = 0;
  if (t.HasInput(4) && RequireRank(t, 4, 5, 5)) {
    past = t.Info(t.Input(4)).dim(3);
    Require(t, t.Info(t.Input(4)).dim(0) == 2, "the past must be the keys and then the values");
    inputs["key"] = t.Concatenated({PlaneOf(t, t.Input(4), 0, 0), inputs["key"]}, 2);
    inputs["value"] = t.Concatenated({PlaneOf(t, t.Input(4), 0, 1), inputs["value"]}, 2);
  }
  t.SetOutput(0, Attended(t, settings, inputs, past, 3));
  if (t.WantsOutput(1)) {
    t.SetOutput(
        1, t.Apply(Concat{.stack = true}, {{"src0", inputs["key"]}, {"src1", inputs["value"]}}));
  }
}

// Inputs 0 to 2, with the bias. A packed input of [batch, positions, heads, parts, depth] also
// holds those after it. Keys and values of rank 4 come from a cache, and have their bias already.
ValueIds MultiHeadInputs(Translation& t, int64_t heads) {
  ValueIds inputs;
  int64_t biased = 0;
  for (size_t i = 0; const char* slot : {"query", "key", "value"}) {
    size_t index = i;
    while (index > 0 && !t.HasInput(index)) --index;
    ValueId value = FloatInput(t, index);
    if (!RequireRank(t, index, index == i ? 3 : 5, 5)) return inputs;
    const int rank = t.Info(value).rank();
    if (rank == 3) value = ByHead(t, value, heads);
    if (rank == 5)
      value = t.Permuted(PlaneOf(t, value, 3, static_cast<int64_t>(i - index)), {0, 2, 1, 3});
    if (!t.ok()) return inputs;
    const Dims features = {t.Info(value).dim(1), 1, t.Info(value).dim(3)};
    const int64_t first = std::exchange(biased, biased + features[0] * features[2]);
    if (t.HasInput(3) && rank != 4)
      value = t.Combine(kAdd, value, t.Reshaped(Sliced(t, t.Input(3), 0, first, biased), features));
    inputs[slot] = value;
    ++i;
  }
  return inputs;
}

void TranslateMultiHeadAttention(Translation& t) {
  const HeadSettings settings(t);
  SupportsSetting(t, !t.HasInput(8) && !t.HasInput(9), "a past that shares the present's buffer");
  ValueIds inputs = MultiHeadInputs(t, settings.heads);
  if (!t.ok()) return;
  int64_t past = 0;
  if ((t.HasInput(6) || t.HasInput(7)) && RequireRank(t, 6, 4, 4)) {
    past = t.Info(t.Input(6)).dim(2);
    inputs["key"] = t.Concatenated({t.Input(6), inputs["key"]}, 2);
    inputs["value"] = t.Concatenated({t.Input(7), inputs["value"]}, 2);
  }
  t.SetOutput(0, Attended(t, settings, inputs, past, 4));
  t.SetOutput(1, inputs["key"]);
  t.SetOutput(2, inputs["value"]);
}

}  // namespace

void AddFusedAttentionTranslators(Translators& all) {
  all["com.microsoft.Attention"] = {TranslateFusedAttention};
  all["com.microsoft.MultiHeadAttention"] = {TranslateMultiHeadAttention};
}

}  // namespace tessera::graph::onnx
