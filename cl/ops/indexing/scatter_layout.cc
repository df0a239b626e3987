#include "cl/ops/indexing/scatter_layout.h"

#include <array>

#include "cl/kernels/functions.h"

namespace tessera {

using writer::KernelWriter;
using writer::Tile;

ScatterLayout::ScatterLayout(const Scatter& given)
    : update(given.update), out_of_range(given.out_of_range) {
  const Indexed& old = given.indexed;
  for (const Axis& axis : AxesOf({old.dense, old.indices, old.table, given.initial}))
    (Collides(axis) ? colliding : axis.strides[1] == 0 ? slice : lines).push_back(axis);
  lines = Merged(InMemoryOrder(lines, 0), 4);
  colliding = Merged(colliding, 4);
  slice = Merged(InMemoryOrder(slice, 0), 4);
  target_shape.assign(old.table.info.shape.begin() + old.dense.info.rank(),
                      old.table.info.shape.end());
  indexed = Rearranged(old, Joined(Joined(lines, colliding), slice));

  Axes kept = Joined(lines, slice);
  cells = Rearranged(old, kept).table;
  for (Axis& axis : kept) axis.strides[2] = axis.strides[3];
  initial_cells = Rearranged({old.dense, old.indices, given.initial}, kept).table;
}

VectorShape ScatterLayout::UpdateRun(int width) const {
  return VectorShape::Along(indexed.dense.info, indexed.dense.info.rank() - 1, width);
}

VectorShape ScatterLayout::CellRun(int width) const {
  return VectorShape::Along(cells.info, static_cast<int>(lines.size() + slice.size()) - 1, width);
}

Coordinates ScatterLayout::UpdateAt(KernelWriter& w, Coordinates at, const Tile& index) const {
  const Coordinates parts = Decompose(w, "update_extent", index, SizesOf(colliding));
  at.insert(at.erase(at.begin() + std::ssize(lines)), parts.begin(), parts.end());
  return at;
}

Coordinates ScatterLayout::CellOf(const IndexTuple& tuple) const {
  Coordinates at = tuple.place();
  const auto first = at.begin() + std::ssize(lines);
  at.erase(first, first + std::ssize(colliding));
  return at;
}

Tile ScatterLayout::TargetOf(KernelWriter& w, const IndexTuple& tuple, DataType type) const {
  Tile target = Tile::Integer(type, 0);
  const size_t first = tuple.place().size() - tuple.sizes().size();
  const Tile inside = w.Let("inside", tuple.Inside());
  for (size_t i = 0; i < tuple.sizes().size(); ++i) {
    target = target * Cast(tuple.sizes()[i], type) +
             Cast(Select(inside, tuple.place()[first + i], 0), type);
  }
  return w.Let("target", Select(inside, target, -1));
}

bool RunningValue::IsCompensated(DataType type, Update update, int64_t terms) {
  constexpr int64_t kLongestPlainSum = 1024;
  return IsFloatSum(type, update) && terms > kLongestPlainSum;
}

RunningValue RunningValue::From(KernelWriter& w, const Tile& first, Update update, int64_t terms) {
  RunningValue running = {update, w.Var("value", first)};
  if (IsCompensated(first.dtype(), update, terms))
    running.low = w.Var("low", Tile::Constant(DataType::kF32, 0, 1, first.columns()));
  return running;
}

void RunningValue::Apply(KernelWriter& w, const Tile& given) const {
  if (update == Update::kReplace) return value.Assign(given);
  if (!low) {
    using enum Binary::Function;
    const std::array functions = {kAdd, kSubtract, kMultiply, kMin, kMax};
    const Binary op = {functions[static_cast<size_t>(update) - 1]};
    return value.Assign(w.Let("next", tessera::Apply(w, op, value, given)));
  }
  // The exact rounding error of each addition is kept. After an infinity that is NaN.
  const Tile term = update == Update::kAdd ? given : -given;
  const Tile next = w.Let("next", value + term);
  const Tile taken = w.Let("taken", next - value);
  const Tile lost = w.Let("lost", (value - (next - taken)) + (term - taken) + *low);
  value.Assign(Select(IsNan(lost), next, next + lost));
  low->Assign(lost - (value - next));
}

}  // namespace tessera
