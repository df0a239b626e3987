// The cells of the three layers.

#include "cl/ops/recurrent/recurrent.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "cl/kernels/activation.h"
#include "cl/kernels/functions.h"
#include "cl/kernels/generators/normalize.h"
#include "cl/ops/recurrent/layer.h"

namespace tessera {
namespace {

using recurrent::Cell;
using recurrent::GateProduct;
using recurrent::Layer;
using recurrent::LayerSchedule;
using writer::KernelWriter;
using writer::Tile;
using enum DataType;

Tile Applied(KernelWriter& w, const GateFunctions& functions, int which, const Tile& operand) {
  const GateFunction& function = functions[which];
  const std::string prefix = absl::StrCat("function", which, "_");
  const Tile x = w.Let("operand", operand);
  if (function.kind == GateFunction::Kind::kScaledTanh) {
    const Tile height = w.Scalar(prefix + "alpha", kF32, double{function.alpha});
    return w.Let("gate", height * Tanh(w.Scalar(prefix + "beta", kF32, double{function.beta}) * x));
  }
  // In the order of GateFunction::Kind.
  using enum Unary::Function;
  constexpr std::array kAsUnary = {
      kLogistic,        kTanh, kRelu,   kSoftsign,   kSoftRelu, kLeakyRelu,
      kThresholdedRelu, kElu,  kLinear, kHardSigmoid};
  const Unary op = {kAsUnary.at(static_cast<size_t>(function.kind)), function.alpha, function.beta};
  return w.Let("gate", Apply(w, op, x, prefix));
}

Tile Clipped(KernelWriter& w, const Tile& x, const char* name, float limit) {
  if (limit == 0) return x;
  const Tile most = w.Scalar(name, kF32, double{limit});
  const Tile value = w.Let("unclipped", x);
  return Select(value > most, most, Select(value < -most, -most, value));
}

GateProduct OfState(const Layer& layer, int gates) {
  return {layer.Slot("last_hidden"), layer.Slot("recurrence"), 0, gates};
}

void AddRnnStep(Layer& layer, const Rnn& op) {
  const GateFunctions functions = op.Functions().value();
  layer.Stage("rnn_cell", layer.Slot("dst").info.dim(2), OfState(layer, 1), [&](const Cell& cell) {
    KernelWriter& w = cell.w();
    const Tile input = cell.Input(0);
    const Tile sum =
        w.Let("sum", Clipped(w, cell.Plus(input + cell.Sum(0), "bias"), "clip", op.clip));
    cell.Emit(functions.empty() ? Activate(w, op.activation, sum) : Applied(w, functions, 0, sum));
  });
}

void AddGruStep(Layer& layer, const Gru& op) {
  enum Gate { kUpdate, kReset, kCandidate };
  const GateFunctions functions = op.Functions().value();
  const TensorView state = layer.Slot("last_hidden");
  const int64_t units = state.info.dim(1);
  const auto recurrent = [&](const Cell& cell, Gate which) {
    return cell.Plus(cell.Sum(which), "recurrence_bias", which);
  };
  const auto gate = [&](const Cell& cell, Gate which, const Tile& from_state) {
    const Tile sum = cell.Plus(cell.Input(which), "bias", which) + from_state;
    return Applied(cell.w(), functions, which == kCandidate ? 1 : 0,
                   Clipped(cell.w(), sum, "clip", op.clip));
  };
  const auto emit = [&](const Cell& cell, const Tile& update, const Tile& from_state) {
    const Tile candidate = gate(cell, kCandidate, from_state);
    cell.Emit((1.0 - update) * candidate + update * cell.Read(state));
  };
  if (op.linear_before_reset) {
    return layer.Stage("gru_cell", units, OfState(layer, 3), [&](const Cell& cell) {
      const Tile update = gate(cell, kUpdate, recurrent(cell, kUpdate));
      const Tile reset = gate(cell, kReset, recurrent(cell, kReset));
      emit(cell, update, reset * recurrent(cell, kCandidate));
    });
  }
  const TensorView updates = layer.writer().Scratch("updates", kF32, state.info.shape);
  TensorView kept = layer.writer().Scratch("reset_state", state.info.dtype, state.info.shape);
  kept.info.quantization = state.info.quantization;
  layer.Stage("gru_gates", units, OfState(layer, 2), [&](const Cell& cell) {
    cell.Write(updates, gate(cell, kUpdate, recurrent(cell, kUpdate)));
    const Tile reset = gate(cell, kReset, recurrent(cell, kReset));
    cell.Write(kept, reset * cell.Read(state));
  });
  layer.Stage("gru_cell", units, GateProduct{kept, layer.Slot("recurrence"), kCandidate},
              [&](const Cell& cell) {
                const Tile update = cell.Read(updates);
                emit(cell, update, recurrent(cell, kCandidate));
              });
}

// Without a norm, one stage does all but the projection. With it, gates wait in a temporary.
class LstmStep {
 public:
  LstmStep(Layer& layer, const Lstm& op)
      : layer_(layer),
        op_(op),
        functions_(op.Functions().value()),
        memory_(layer.Slot("last_cell")),
        units_(memory_.info.dim(1)),
        output_gate_(op.coupled ? 0 : 1) {}

  void Add() {
    const int gates = output_gate_ + 3;
    std::optional<GateProduct> product = OfState(layer_, gates);
    if (layer_.Has("projection")) {
      const DataType type = layer_.Slot("src").info.dtype;
      unprojected_ =
          layer_.writer().Scratch("unprojected", IsFloat(type) ? type : kS8, memory_.info.shape);
      if (!IsFloat(type)) unprojected_->info.quantization.scales = {0x1p-7f};
    }
    if (layer_.Has("norm_scale")) {
      normalized_ = layer_.writer().Scratch("gates", kF32, {layer_.batch(), gates * units_});
      layer_.Stage("lstm_gates", units_, product, [&](const Cell& cell) {
        for (int gate = 0; gate < gates; ++gate) cell.Write(*normalized_, Sum(cell, gate), gate);
      });
      Normalize(0, gates);
      product.reset();
    }
    // The output gate's peephole sees the new cell, so its norm must wait for that.
    const bool waits = normalized_ && layer_.Has("peephole");
    layer_.Stage("lstm_cell", units_, product, [&](const Cell& cell) {
      UpdateMemory(cell);
      if (!waits) return Output(cell);
      cell.Write(*normalized_, Sum(cell, output_gate_), output_gate_);
    });
    if (waits) {
      Normalize(output_gate_, 1);
      layer_.Stage("lstm_output", units_, std::nullopt, [&](const Cell& cell) { Output(cell); });
    }
    if (unprojected_) Project(*unprojected_);
  }

 private:
  Tile Sum(const Cell& cell, int gate) const {
    const Tile input = cell.Input(gate);
    Tile sum = input + cell.Sum(gate);
    if (!layer_.Has("peephole") || gate == output_gate_ + 2) return sum;
    const Tile weight = cell.Read(layer_.Slot("peephole"), gate);
    return MultiplyAdd(weight, cell.Read(memory_), sum);
  }

  Tile Gate(const Cell& cell, int gate) const {
    Tile value = normalized_ ? cell.Read(*normalized_, gate) : Sum(cell, gate);
    if (normalized_) value = value * cell.Read(layer_.Slot("norm_scale"), gate);
    return Applied(cell.w(), functions_, gate == output_gate_ + 2 ? 1 : 0,
                   Clipped(cell.w(), cell.Plus(value, "bias", gate), "clip", op_.clip));
  }

  void Normalize(int first, int count) {
    const TensorView gates =
        WithAxisSplit(Part(*normalized_, 1, first * units_, count * units_), 1, {count, units_});
    const Normalization n{
        .parameter = op_.epsilon, .tensors = {{"src", gates}, {"dst", gates}}, .axes = {2}};
    AddNormalization(layer_.writer(), n, ChooseNormalization(n, layer_.writer().device()));
  }

  void UpdateMemory(const Cell& cell) const {
    const Tile first = Gate(cell, op_.coupled ? output_gate_ + 1 : 0);
    const Tile second =
        op_.coupled || op_.input_forget ? 1.0 - first : Gate(cell, output_gate_ + 1);
    const Tile& input = op_.coupled ? second : first;
    const Tile& forget = op_.coupled ? first : second;
    const Tile added = input * Gate(cell, output_gate_ + 2);
    cell.Update("last_cell", Clipped(cell.w(), MultiplyAdd(forget, cell.Read(memory_), added),
                                     "cell_clip", op_.cell_clip));
  }

  void Output(const Cell& cell) const {
    const Tile gate = Gate(cell, output_gate_);
    const Tile hidden = gate * Applied(cell.w(), functions_, 2, cell.Read(memory_));
    if (!unprojected_) return cell.Emit(hidden);
    cell.Write(*unprojected_, hidden);
  }

  void Project(const TensorView& hidden) {
    const TensorView projection = layer_.Slot("projection");
    layer_.Stage("lstm_projection", projection.info.dim(0), GateProduct{hidden, projection},
                 [&](const Cell& cell) {
                   cell.Emit(Clipped(cell.w(), cell.Plus(cell.Sum(0), "projection_bias"),
                                     "projection_clip", op_.projection_clip));
                 });
  }

  Layer& layer_;
  const Lstm& op_;
  GateFunctions functions_;
  TensorView memory_;
  int64_t units_;
  int output_gate_;  // The forget gate and the candidate follow it.
  std::optional<TensorView> normalized_;
  std::optional<TensorView> unprojected_;
};

void AddLstmStep(Layer& layer, const Lstm& op) { LstmStep(layer, op).Add(); }

template <typename Op>
Implementation AsLayer(void (*add_step)(Layer&, const Op&)) {
  return Implement<LayerSchedule>(
      {"plain",
       {{"width", &LayerSchedule::width, 1, 16},
        {"fused", &LayerSchedule::fused, 0, 1},
        {"threads", &LayerSchedule::threads, 1, 1024},
        {"lanes", &LayerSchedule::lanes, 1, 256},
        {"rows", &LayerSchedule::rows, 1, 32},
        {"units", &LayerSchedule::units, 0, 256},
        {"persistent", &LayerSchedule::persistent, 0, 1},
        {"mma", &LayerSchedule::mma, 0, 1},
        {"patience", &LayerSchedule::patience, 1, 1 << 24}},
       LayerSchedule::For,
       "A layer runs in one launch if its weights fit the registers or one work-group, and "
       "otherwise "
       "in a launch for each step, unless its batch repays a matrix product.",
       [=](RecipeWriter& r, const Problem& problem, const LayerSchedule& s) {
         if (!r.Check(s.Check(problem))) return;
         const Op& op = *problem.op().As<Op>();
         Layer layer(r, problem, s, op.reverse);
         layer.Run([&] { add_step(layer, op); });
       }});
}

}  // namespace

Implementation ImplementationOf(const Rnn& /*op*/) { return AsLayer(AddRnnStep); }
Implementation ImplementationOf(const Gru& /*op*/) { return AsLayer(AddGruStep); }
Implementation ImplementationOf(const Lstm& /*op*/) { return AsLayer(AddLstmStep); }

}  // namespace tessera
