#include "cl/ops/recurrent/layer.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "cl/kernels/contraction/contraction.h"
#include "cl/kernels/generators/grid.h"
#include "cl/kernels/long_sum.h"
#include "cl/ops/recurrent/persistent.h"
#include "cl/writer/divisor.h"
#include "cl/writer/reduction.h"

namespace tessera::recurrent {
namespace {

using writer::KernelWriter;
using writer::LaunchWriter;
using writer::Tile;
using enum DataType;

contraction::MatrixView AsMatrix(const TensorView& view) {
  using contraction::AxisDigits;
  const int last = view.info.rank() - 1;
  return {view,
          {contraction::Digits{}, AxisDigits(view.info, 0, last),
           AxisDigits(view.info, last, last + 1)}};
}

}  // namespace

Cell::Cell(const Layer& layer, LaunchWriter& w, Place place, std::function<Tile(int)> sum)
    : layer_(layer), w_(w), at_(std::move(place)), sum_(std::move(sum)) {
  if (!layer.Has("lengths")) return;
  const VectorAccess lengths(w, "lengths", layer.Slot("lengths"), Access::kRead);
  active_ = w.Let("active", at_.step < lengths.Get({at_.sequence}));
}

VectorAccess Cell::Runs(const TensorView& view, Access access) const {
  return {w_,
          absl::StrCat(view.source, access == Access::kRead ? "" : "_out",
                       at_.width > 1 ? "_runs" : ""),
          view,
          access,
          {view.info.rank() - 1, at_.width}};
}

Tile Cell::Input(int gate) const { return Read(layer_.inputs_, gate); }

Tile Cell::Sum(int gate) const {
  return sum_ ? sum_(gate) : Read(layer_.sums_, gate - layer_.first_gate_);
}

Tile Cell::Read(const TensorView& view, int gate) const {
  Coordinates place = {at_.step, at_.sequence, gate * at_.units + at_.unit};
  place.erase(place.begin(), place.end() - view.info.rank());
  return Runs(view, Access::kRead).GetReal(place);
}

void Cell::Write(const TensorView& view, const Tile& value, int gate) const {
  Runs(view, Access::kWrite).SetReal({at_.sequence, gate * at_.units + at_.unit}, value);
}

Tile Cell::Plus(const Tile& value, const std::string& slot, int gate) const {
  return layer_.Has(slot) ? value + Read(layer_.Slot(slot), gate) : value;
}

void Cell::Update(const std::string& slot, const Tile& value) const {
  w_.If(active_, [&] { Write(layer_.Slot(slot), value); });
}

void Cell::Start(const std::string& state) const {
  const Tile first =
      layer_.Has(state) ? Cell::Read(layer_.Slot(state), 0) : Tile::Constant(kF32, 0);
  const Tile value = w_.Let("value", first);
  Write(layer_.Slot("last_" + state), value);
  if (state != "hidden") return;
  if (layer_.counters_)
    Runs(*layer_.counters_, Access::kWrite).Set({at_.sequence, at_.unit}, layer_.StepOf(w_, 0));
  // In reverse, a short sequence may begin at either.
  for (int parity = 0; layer_.states_ && parity < 2; ++parity)
    Runs(*layer_.states_, Access::kWrite).Set({parity, at_.sequence, at_.unit}, value);
  if (!layer_.Has("lengths")) return;
  const VectorAccess lengths(w_, "lengths", layer_.Slot("lengths"), Access::kRead);
  const Tile length = w_.Let("length", lengths.Get({at_.sequence}));
  w_.RaiseIf(
      length < 0 || length > w_.IntScalar("steps", layer_.steps()),
      absl::StrCat("a length is $0, but must be from 0 to the ", layer_.steps(), " steps of src"),
      length);
}

void Cell::Emit(const Tile& hidden) const {
  const Tile value = w_.Let("hidden", hidden);
  w_.If(active_, [&] {
    Write(layer_.Slot("last_hidden"), value);
    if (layer_.states_)
      Runs(*layer_.states_, Access::kWrite).Set({~at_.step & 1, at_.sequence, at_.unit}, value);
  });
  Runs(layer_.Slot("dst"), Access::kWrite)
      .SetReal({at_.step, at_.sequence, at_.unit}, Select(active_, value, 0.0));
  if (!layer_.counters_) return;
  const Tile next = at_.step + w_.IntScalar("direction", layer_.reverse_ ? -1 : 1);
  Runs(*layer_.counters_, Access::kWrite).Set({at_.sequence, at_.unit}, next);
}

Layer::Layer(RecipeWriter& r, const Problem& problem, const LayerSchedule& schedule, bool reverse)
    : r_(r), problem_(problem), s_(schedule), reverse_(reverse) {
  const TensorInfo& state = problem.tensor("last_hidden");
  if (s_.resident() || s_.persistent != 0) return;
  counters_ = r.Scratch("counters", kS32, state.shape);
  if (s_.fused != 0) states_ = r.Scratch("states", state.dtype, {2, state.dim(0), state.dim(1)});
}

Tile Layer::StepOf(KernelWriter& w, const Tile& round) const {
  const Tile first = w.IntScalar("first_step", reverse_ ? steps() - 1 : 0);
  return w.Let("step", first + round * w.IntScalar("direction", reverse_ ? -1 : 1));
}

std::vector<std::string> Layer::States() const {
  if (Has("last_cell")) return {"cell", "hidden"};
  return {"hidden"};
}

void Layer::StartState(const std::string& state) {
  GridKernel w(r_, "start_state", Slot("last_" + state).info.shape);
  Cell(*this, w, {0, w.at()[0], w.at()[1], 0}).Start(state);
  w.End();
}

// The real products of each row of `a` with `count` rows of a slot, as an f32 temporary.
TensorView Layer::Contracted(const TensorView& a, const std::string& slot, int64_t first,
                             int64_t count) {
  const TensorView b = Part(Slot(slot), 0, first, count);
  Dims shape = a.info.shape;
  shape.back() = count;
  TensorView sums = r_.Scratch(slot + "_products", kF32, shape);
  contraction::Contraction c{.name = slot + "_product",
                             .a = AsMatrix(a),
                             .b = AsMatrix(b),
                             .epilogue = {.output = AsMatrix(sums)}};
  if (IsInteger(a.info.dtype)) {
    const Quantization& rows = b.info.quantization;
    std::vector<double> factors(count);
    for (size_t i = 0; i < factors.size(); ++i)
      factors[i] =
          double{a.info.quantization.scales[0]} * rows.scales[rows.per_channel() ? first + i : 0];
    c.epilogue.steps = {
        {{contraction::ColumnsInBatches(r_.Table("factors", kF32, {count}, factors), 0, 1)},
         [](KernelWriter&, const Tile& sum, const std::vector<Tile>& in) {
           return Cast(Signed(sum), kF32) * in[0];
         }}};
  }
  absl::StatusOr<Recipe> part =
      contraction::Write(c, r_.device(), contraction::Choose(c, r_.device()).variant);
  if (r_.Check(part.status())) AppendPart(r_.recipe(), *std::move(part));
  return sums;
}

void Layer::RunResident(const std::function<void()>& write_step) {
  LaunchWriter& w = kernel_.emplace("recurrent_sequence", r_.lowering());
  w.RequireLocalSize({s_.threads, 1, 1});
  Tile wanted = true;
  if (gave_up_)
    wanted = w.Let("wanted", VectorAccess(w, "gave_up", *gave_up_, Access::kRead).Get({0}) != 0);
  const Tile first = w.Let("first_sequence", KernelWriter::GroupId(1) * s_.rows);
  const Tile end = Select(wanted, Min(first + s_.rows, w.IntScalar("batch", batch())), 0);
  w.For("sequence", {first, w.Let("end", end), 1, 1}, [&](const Tile& sequence) {
    for (const std::string& state : States()) {
      const Tile size = w.IntScalar(state + "_size", Slot("last_" + state).info.dim(1));
      w.For("unit", {KernelWriter::LocalId(0), size, s_.threads, 1},
            [&](const Tile& unit) { Cell(*this, w, {0, sequence, unit, 0}).Start(state); });
    }
  });
  if (s_.threads > 1) writer::GlobalBarrier(w);
  const Tile rounds = w.Let("rounds", Select(wanted, w.IntScalar("steps", steps()), 0));
  w.For("round", {.end = rounds, .unroll = 1}, [&](const Tile& round) {
    step_ = StepOf(w, round);
    write_step();
  });
  EndGroups(w, 1);
}

void Layer::Run(const std::function<void()>& write_step) {
  if (counters_ || steps() == 0) {
    for (const std::string& state : States()) StartState(state);
  }
  if (steps() == 0) return;
  inputs_ = Contracted(Slot("src"), "weights", 0, Slot("weights").info.dim(0));
  if (s_.persistent != 0) {
    write_step();
    if (!gave_up_) return;
    s_ = LayerSchedule::Resident(problem_, r_.device());
  }
  if (s_.resident()) return RunResident(write_step);
  std::vector<Launch>& launches = r_.recipe().launches;
  size_t next = launches.size();
  write_step();
  for (; next < launches.size(); ++next) {
    if (launches[next].phase == Launch::Phase::kRun) launches[next].repeats = steps();
  }
}

void Layer::Stage(const std::string& name, int64_t units, const std::optional<GateProduct>& product,
                  const Expression& expression) {
  if (s_.persistent != 0) {
    gave_up_ = AddPersistentSteps(*this, s_, expression);
    return;
  }
  if (s_.fused == 0 || !product) {
    if (product) {
      sums_ = Contracted(product->vectors, product->matrix.source, product->first_gate * units,
                         product->gates * units);
      first_gate_ = product->first_gate;
    }
    return StageApart(name, units, expression);
  }
  if (kernel_) {
    StageInGroup(*kernel_, step_, name, units, *product, expression);
    if (s_.threads == 1) return;
    kernel_->Barrier();
    return writer::GlobalBarrier(*kernel_);
  }
  LaunchWriter w(name, r_.lowering());
  w.RequireLocalSize({s_.threads, 1, 1});
  const Tile step =
      CurrentStep(w, KernelWriter::GroupId(1) * s_.rows, KernelWriter::GroupId(0) * s_.units);
  StageInGroup(w, step, name, units, *product, expression);
  EndGroups(w, CeilDiv(units, s_.units));
}

// A stage before a projection may have more units than the state, but advances no counter.
Tile Layer::CurrentStep(LaunchWriter& w, const Tile& sequence, const Tile& unit) const {
  const VectorAccess counters(w, "counters", *counters_, Access::kRead);
  return w.Let("step", counters.Get({sequence, Min(unit, counters.Dim(1) - 1)}));
}

void Layer::StageApart(const std::string& name, int64_t units, const Expression& expression) {
  const auto width = static_cast<int>(std::gcd(units, s_.width));
  GridKernel w(r_, name, Dims{batch(), units}, {1, width});
  const Tile step = CurrentStep(w, w.at()[0], w.at()[1]);
  expression(Cell(*this, w, {step, w.at()[0], w.at()[1], w.IntScalar("units", units), width}));
  w.End();
}

void Layer::StageInGroup(LaunchWriter& w, const Tile& step, const std::string& name, int64_t units,
                         const GateProduct& product, const Expression& expression) {
  GateProduct own = product;
  if (states_ && product.vectors.source == "last_hidden") own.vectors = *states_;
  const GateSums sums(r_.device(), w, s_, name, units, own, step & 1);
  local_bytes_ += s_.LocalBytes(product.gates, units);
  if (s_.threads > 1) w.Barrier();
  // All have read the state and the counter before one advances them.
  if (s_.threads > 1) writer::GlobalBarrier(w);

  const auto width = static_cast<int>(std::gcd(units, std::min(s_.width, sums.block())));
  const int runs = sums.block() / width;
  const Tile size = w.IntScalar(name + "_units", units);
  w.For("cell", {s_.threads > 1 ? KernelWriter::LocalId(0) : 0, s_.rows * runs, s_.threads, 1},
        [&](const Tile& cell) {
          const Tile row = w.Let("row", writer::Quotient(cell, runs));
          const Tile offset = w.Let("offset", writer::Remainder(cell, runs) * width);
          const Tile sequence = w.Let("sequence", KernelWriter::GroupId(1) * s_.rows + row);
          const Tile unit = w.Let("unit", KernelWriter::GroupId(0) * sums.block() + offset);
          w.If(sequence < w.IntScalar("batch", batch()) && unit < size, [&] {
            expression(Cell(*this, w, {step, sequence, unit, size, width},
                            [&](int gate) { return sums.Load(row, gate, offset, width); }));
          });
        });
}

void Layer::EndGroups(LaunchWriter& w, int64_t blocks) {
  r_.CheckGroup(s_.threads, std::exchange(local_bytes_, 0));
  r_.Add(w.FinishLaunch(Window::Of({blocks * s_.threads, CeilDiv(batch(), s_.rows)})));
}

}  // namespace tessera::recurrent
