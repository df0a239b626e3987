// ONNX's operators on sequences and optionals, within a segment. There a sequence is just a list of
// the graph's values, and an optional is its element or nothing, so most of these add no node.

#include <algorithm>
#include <numeric>

#include "absl/strings/str_join.h"
#include "core/math.h"
#include "graph/import/compose.h"
#include "graph/import/onnx/translation.h"

namespace tessera::graph::onnx {
namespace {

// Each part is a node of the graph.
constexpr int64_t kMostSequenceParts = int64_t{1} << 16;

std::vector<ValueId> SequenceInput(Translation& t) {
  const auto* elements = std::get_if<std::vector<ValueId>>(&t.AnyInput(0));
  return Require(t, elements != nullptr, "input 0 is not a sequence") ? *elements
                                                                      : std::vector<ValueId>();
}

// From -size to `last`, which is the default.
int64_t SequencePosition(Translation& t, size_t index, int64_t size, int64_t last) {
  const Dims given = t.HasInput(index) ? t.InputIntegers(index) : Dims{last};
  if (!Require(t, given.size() == 1, "the position must be one integer")) return 0;
  Require(t, given[0] >= -size && given[0] <= last, "position ", given[0],
          " is outside a sequence of ", size);
  return given[0] < 0 ? given[0] + size : given[0];
}

void TranslateSequenceEmpty(Translation& t) {
  t.Integer("dtype", 0);  // Each element has its own.
  t.SetAnyOutput(0, std::vector<ValueId>());
}

void TranslateSequenceConstruct(Translation& t) {
  std::vector<ValueId> elements;
  for (size_t i = 0; i < t.node().inputs.size(); ++i) elements.push_back(t.Input(i));
  t.SetAnyOutput(0, elements);
}

void TranslateSequenceLength(Translation& t) {
  t.SetOutput(0, t.Scalar(DataType::kS64, static_cast<double>(SequenceInput(t).size())));
}

void TranslateSequenceAt(Translation& t) {
  const std::vector<ValueId> elements = SequenceInput(t);
  t.Input(1);
  const int64_t position = SequencePosition(t, 1, std::ssize(elements), std::ssize(elements) - 1);
  if (t.ok()) t.SetOutput(0, elements[position]);
}

void TranslateSequenceInsert(Translation& t) {
  std::vector<ValueId> elements = SequenceInput(t);
  const int64_t position = SequencePosition(t, 2, std::ssize(elements), std::ssize(elements));
  if (!t.ok()) return;
  elements.insert(elements.begin() + position, t.Input(1));
  t.SetAnyOutput(0, elements);
}

void TranslateSequenceErase(Translation& t) {
  std::vector<ValueId> elements = SequenceInput(t);
  const int64_t position = SequencePosition(t, 1, std::ssize(elements), std::ssize(elements) - 1);
  if (!t.ok()) return;
  elements.erase(elements.begin() + position);
  t.SetAnyOutput(0, elements);
}

Dims SequencePartSizes(Translation& t, int64_t length) {
  Dims sizes = t.HasInput(1) ? t.InputIntegers(1) : Dims{1};
  if (!t.ok() || (t.HasInput(1) && t.Info(t.Input(1)).rank() > 0)) return sizes;
  const int64_t size = std::min(sizes[0], std::max<int64_t>(length, 1));
  if (!Require(t, size > 0, "split is ", size, ", but must be positive") ||
      !Supports(t, CeilDiv(length, size) <= kMostSequenceParts, "splitting into more than ",
                kMostSequenceParts, " parts"))
    return {};
  sizes.assign(length / size, size);
  if (length % size != 0) sizes.push_back(length % size);
  return sizes;
}

void TranslateSplitToSequence(Translation& t) {
  const ValueId src = t.Input(0);
  Dims shape = t.Info(src).shape;
  const int axis = t.Axis(t.Integer("axis", 0), static_cast<int>(shape.size()));
  // The specification ignores keepdims if there is a split. But PyTorch's unbind gives a split of
  // 1, and ONNX Runtime drops the axis for it.
  const bool by_one =
      !t.HasInput(1) || (t.Info(t.Input(1)).rank() == 0 && t.InputIntegers(1) == Dims{1});
  const bool drops_axis = t.Integer("keepdims", 1) == 0 && by_one;
  if (!t.ok()) return;
  const int64_t length = shape[axis];
  const Dims sizes = SequencePartSizes(t, length);
  const bool fit = std::ranges::all_of(sizes, [&](int64_t n) { return n >= 0 && n <= length; });
  if (!Require(t, fit && std::reduce(sizes.begin(), sizes.end()) == length, "parts of ",
               absl::StrJoin(sizes, ", "), " do not make up an axis of ", length))
    return;
  shape.erase(shape.begin() + axis);
  std::vector<ValueId> parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    const ValueId part = Sliced(t, src, axis, start, start + size);
    parts.push_back(drops_axis ? t.Reshaped(part, shape) : part);
    start += size;
  }
  t.SetAnyOutput(0, parts);
}

void TranslateConcatFromSequence(Translation& t) {
  const int64_t axis = t.Integer("axis");
  const bool stacks = t.Integer("new_axis", 0) != 0;
  std::vector<ValueId> parts = SequenceInput(t);
  if (!Require(t, !parts.empty(), "the sequence is empty")) return;
  for (ValueId& part : parts) {
    Dims shape = t.Info(part).shape;
    const int position = t.Axis(axis, static_cast<int>(shape.size()) + (stacks ? 1 : 0));
    if (stacks) shape.insert(shape.begin() + position, 1);
    part = t.Reshaped(part, shape);
  }
  t.SetOutput(0, t.Concatenated(parts, axis));
}

void TranslateOptional(Translation& t) {
  t.HasAttribute("type");
  t.SetAnyOutput(0, t.AnyInput(0));
}

void TranslateOptionalHasElement(Translation& t) {
  t.SetOutput(0, t.Scalar(DataType::kBool, std::holds_alternative<NoValue>(t.AnyInput(0)) ? 0 : 1));
}

void TranslateOptionalGetElement(Translation& t) {
  if (Require(t, !std::holds_alternative<NoValue>(t.AnyInput(0)), "the optional is empty"))
    t.SetAnyOutput(0, t.AnyInput(0));
}

}  // namespace

void AddSequenceTranslators(Translators& all) {
  using Kind = flow::Instruction::Kind;
  const auto add = [&](const char* type, void (*translate)(Translation&),
                       std::vector<size_t> static_inputs = {}, std::optional<Kind> kind = {}) {
    all[type] = {.translate = translate,
                 .static_inputs = std::move(static_inputs),
                 .compound = true,
                 .instruction = kind};
  };
  add("SequenceEmpty", TranslateSequenceEmpty);
  add("SequenceConstruct", TranslateSequenceConstruct);
  add("SequenceAt", TranslateSequenceAt, {1}, Kind::kAt);
  add("SequenceInsert", TranslateSequenceInsert, {2}, Kind::kInsert);
  add("SequenceErase", TranslateSequenceErase, {1}, Kind::kErase);
  add("SplitToSequence", TranslateSplitToSequence, {1});
  add("Optional", TranslateOptional);
  add("OptionalGetElement", TranslateOptionalGetElement);
  all["SequenceLength"] = {.translate = TranslateSequenceLength,
                           .reads_only_shapes = true,
                           .instruction = Kind::kLength};
  all["ConcatFromSequence"] = {TranslateConcatFromSequence};
  all["OptionalHasElement"] = {.translate = TranslateOptionalHasElement, .reads_only_shapes = true};
}

}  // namespace tessera::graph::onnx
