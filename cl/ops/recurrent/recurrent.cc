// One product gives the inputs' share of all steps. Each step is then a product with the state, and
// fused expressions. Its launches form a loop, so a plan does not grow with the sequence.

#include "cl/ops/recurrent/recurrent.h"

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cl/kernels/activation.h"
#include "cl/kernels/contraction/contraction.h"
#include "cl/kernels/functions.h"
#include "cl/kernels/generators/normalize.h"
#include "cl/kernels/long_sum.h"
#include "cl/kernels/recipes.h"

namespace tessera {
namespace {

using contraction::AxisDigits;
using contraction::Digits;
using contraction::MatrixView;
using writer::Tile;
using enum DataType;

MatrixView AsMatrix(const TensorView& view) {
  const int last = view.info.rank() - 1;
  return {view, {Digits{}, AxisDigits(view.info, 0, last), AxisDigits(view.info, last, last + 1)}};
}

Tile Applied(GridKernel& w, const GateFunctions& functions, int which, const Tile& operand) {
  const GateFunction& function = functions[which];
  const std::string prefix = absl::StrCat("function", which, "_");
  const Tile x = w.Let("operand", operand);
  if (function.kind == GateFunction::Kind::kScaledTanh) {
    const Tile height = w.Real(prefix + "alpha", function.alpha);
    return w.Let("gate", height * Tanh(w.Real(prefix + "beta", function.beta) * x));
  }
  // In the order of GateFunction::Kind.
  using enum Unary::Function;
  constexpr std::array kAsUnary = {
      kLogistic,        kTanh, kRelu,   kSoftsign,   kSoftRelu, kLeakyRelu,
      kThresholdedRelu, kElu,  kLinear, kHardSigmoid};
  const Unary op = {kAsUnary.at(static_cast<size_t>(function.kind)), function.alpha, function.beta};
  return w.Let("gate", Apply(w, op, x, prefix));
}

Tile Clipped(GridKernel& w, const Tile& x, const char* name, float limit) {
  if (limit == 0) return x;
  const Tile most = w.Real(name, limit);
  const Tile value = w.Let("unclipped", x);
  return Select(value > most, most, Select(value < -most, -most, value));
}

class Layer {
 public:
  // A kernel over [batch, units] of one step.
  class Kernel : public GridKernel {
   public:
    Kernel(Layer& layer, absl::string_view name, int64_t units)
        : GridKernel(layer.r_, name, Dims{layer.batch_, units}),
          layer_(layer),
          units_(IntScalar("units", units)),
          steps_(Output("steps", layer.steps_, Access::kReadWrite)),
          step_(Let("step", steps_.Get({at()[0], Min(at()[1], steps_.Dim(1) - 1)}))) {
      if (layer.Has("lengths"))
        active_ = Let("active", step_ < Input("lengths", layer.Slot("lengths")).Get({at()[0]}));
    }

    // Of a temporary or a slot whose last axis holds some gates of units.
    Tile Read(const TensorView& view, int gate = 0) {
      Coordinates place = {step_, at()[0], gate * units_ + at()[1]};
      place.erase(place.begin(), place.end() - view.info.rank());
      return Input(view.source, view).GetReal(place);
    }
    // `value` plus that of a slot, if it is filled.
    Tile Plus(const Tile& value, const std::string& slot, int gate = 0) {
      return layer_.Has(slot) ? value + Read(layer_.Slot(slot), gate) : value;
    }
    void Write(const TensorView& view, const Tile& value, int gate = 0) {
      Output(view.source + "_out", view).SetReal({at()[0], gate * units_ + at()[1]}, value);
    }
    // Only for a sequence that has not ended.
    void Update(const std::string& slot, const Tile& value) {
      If(active_, [&] { Write(layer_.Slot(slot), value); });
    }

    // Ends the kernel, and the step.
    void Emit(const Tile& hidden) {
      const Tile value = Let("hidden", hidden);
      Update("last_hidden", value);
      Output("dst", layer_.Slot("dst"))
          .SetReal({step_, at()[0], at()[1]}, Select(active_, value, 0.0));
      steps_.Set(at(), step_ + IntScalar("direction", layer_.reverse_ ? -1 : 1));
      End();
    }

   private:
    Layer& layer_;
    Tile units_;
    VectorAccess steps_;
    Tile step_;
    Tile active_ = true;
  };

  Layer(RecipeWriter& r, const Problem& problem, bool reverse)
      : r_(r),
        problem_(problem),
        batch_(problem.tensor("src").dim(1)),
        reverse_(reverse),
        steps_(r.Scratch("steps", kS32, problem.tensor("last_hidden").shape)) {}

  RecipeWriter& writer() { return r_; }
  int64_t batch() const { return batch_; }
  bool Has(const std::string& slot) const { return problem_.Find(slot) != nullptr; }
  TensorView Slot(const std::string& slot) const { return SlotOf(problem_, slot); }

  // The real products of each row of `a` with `count` rows of a slot, or all, as an f32 temporary.
  TensorView Product(const TensorView& a, const std::string& slot, int64_t first = 0,
                     int64_t count = -1) {
    TensorView b = count < 0 ? Slot(slot) : Part(Slot(slot), 0, first, count);
    Dims shape = a.info.shape;
    shape.back() = b.info.dim(0);
    TensorView sums = r_.Scratch(slot + "_products", kF32, shape);
    contraction::Contraction c{.name = slot + "_product",
                               .a = AsMatrix(a),
                               .b = AsMatrix(b),
                               .epilogue = {.output = AsMatrix(sums)}};
    if (IsInteger(a.info.dtype)) {
      const Quantization& rows = b.info.quantization;
      std::vector<double> factors(shape.back());
      for (size_t i = 0; i < factors.size(); ++i)
        factors[i] =
            double{a.info.quantization.scales[0]} * rows.scales[rows.per_channel() ? first + i : 0];
      c.epilogue.steps = {{{contraction::ColumnsInBatches(
                               r_.Table("factors", kF32, {shape.back()}, factors), 0, 1)},
                           [](writer::KernelWriter&, const Tile& sum, const std::vector<Tile>& in) {
                             return Cast(Signed(sum), kF32) * in[0];
                           }}};
    }
    absl::StatusOr<Recipe> part =
        contraction::Write(c, r_.device(), contraction::Choose(c, r_.device()).variant);
    if (r_.Check(part.status())) AppendPart(r_.recipe(), *std::move(part), sums.source + "_");
    return sums;
  }

  void StartState(const std::string& state) {
    const TensorView last = Slot("last_" + state);
    GridKernel w(r_, "start_state", last.info.shape);
    const Tile value =
        Has(state) ? w.Input("first", Slot(state)).GetReal(w.at()) : Tile::Constant(kF32, 0);
    w.Output("state", last).SetReal(w.at(), value);
    const int64_t steps = Slot("src").info.dim(0);
    if (state == "hidden")
      w.Output("next", steps_).Set(w.at(), w.IntScalar("first_step", reverse_ ? steps - 1 : 0));
    if (state == "hidden" && Has("lengths")) {
      const Tile length = w.Let("length", w.Input("lengths", Slot("lengths")).Get({w.at()[0]}));
      w.RaiseIf(length < 0 || length > w.IntScalar("steps", steps),
                absl::StrCat("a length is $0, but must be from 0 to the ", steps, " steps of src"),
                length);
    }
    w.End();
  }

  // `write_step` takes the inputs' products, [steps, batch, gates * units].
  void Run(const std::function<void(const TensorView&)>& write_step) {
    StartState("hidden");
    const int64_t steps = Slot("src").info.dim(0);
    if (steps == 0) return;
    const TensorView inputs = Product(Slot("src"), "weights");
    std::vector<Launch>& launches = r_.recipe().launches;
    size_t next = launches.size();
    write_step(inputs);
    for (; next < launches.size(); ++next) {
      if (launches[next].phase == Launch::Phase::kRun) launches[next].repeats = steps;
    }
  }

 private:
  RecipeWriter& r_;
  const Problem& problem_;
  int64_t batch_;
  bool reverse_;
  // The step that is under way. Each element of the state has a copy, which the work-item that
  // emits the element advances, so none changes while another work-item reads it.
  TensorView steps_;
};

void AddRnn(Layer& layer, const Rnn& op) {
  layer.Run([&](const TensorView& inputs) {
    const TensorView sums = layer.Product(layer.Slot("last_hidden"), "recurrence");
    Layer::Kernel w(layer, "rnn_cell", sums.info.dim(1));
    const Tile input = w.Read(inputs);
    const Tile sum =
        w.Let("sum", Clipped(w, w.Plus(input + w.Read(sums), "bias"), "clip", op.clip));
    const GateFunctions functions = op.Functions().value();
    w.Emit(functions.empty() ? Activate(w, op.activation, sum) : Applied(w, functions, 0, sum));
  });
}

void AddGru(Layer& layer, const Gru& op) {
  enum Gate { kUpdate, kReset, kCandidate };
  const GateFunctions functions = op.Functions().value();
  layer.Run([&](const TensorView& inputs) {
    const TensorView state = layer.Slot("last_hidden");
    const int64_t units = state.info.dim(1);
    const TensorView sums =
        layer.Product(state, "recurrence", 0, (op.linear_before_reset ? 3 : 2) * units);
    const auto gate = [&](Layer::Kernel& w, Gate which) {
      const Tile input = w.Plus(w.Read(inputs, which), "bias", which);
      const Tile sum = input + w.Plus(w.Read(sums, which), "recurrence_bias", which);
      return Applied(w, functions, 0, Clipped(w, sum, "clip", op.clip));
    };
    TensorView candidate_sums;
    if (!op.linear_before_reset) {
      TensorView reset = layer.writer().Scratch("reset_state", state.info.dtype, state.info.shape);
      reset.info.quantization = state.info.quantization;
      Layer::Kernel w(layer, "gru_reset", units);
      const Tile share = gate(w, kReset);
      w.Write(reset, share * w.Read(state));
      w.End();
      candidate_sums = layer.Product(reset, "recurrence", 2 * units, units);
    }
    Layer::Kernel w(layer, "gru_cell", units);
    Tile recurrent =
        w.Plus(op.linear_before_reset ? w.Read(sums, kCandidate) : w.Read(candidate_sums),
               "recurrence_bias", kCandidate);
    if (op.linear_before_reset) recurrent = gate(w, kReset) * recurrent;
    const Tile sum = w.Plus(w.Read(inputs, kCandidate), "bias", kCandidate) + recurrent;
    const Tile candidate = Applied(w, functions, 1, Clipped(w, sum, "clip", op.clip));
    const Tile update = gate(w, kUpdate);
    w.Emit((1.0 - update) * candidate + update * w.Read(state));
  });
}

// Without a norm, one kernel does all but the projection. With it, gates wait in a temporary.
class LstmStep {
 public:
  LstmStep(Layer& layer, const Lstm& op, const TensorView& inputs)
      : layer_(layer),
        op_(op),
        functions_(op.Functions().value()),
        inputs_(inputs),
        cell_(layer.Slot("last_cell")),
        units_(cell_.info.dim(1)),
        output_gate_(op.coupled ? 0 : 1),
        sums_(layer.Product(layer.Slot("last_hidden"), "recurrence")) {}

  void Write() {
    const int gates = output_gate_ + 3;
    if (layer_.Has("norm_scale")) {
      normalized_ = layer_.writer().Scratch("gates", kF32, {layer_.batch(), gates * units_});
      Normalize(Start("lstm_gates"), 0, gates);
    }
    UpdateCell(Start("lstm_cell"));
    if (normalized_ && layer_.Has("peephole")) {
      Normalize(*w_, output_gate_, 1);
      Start("lstm_output");
    }
    const Tile gate = Gate(output_gate_);
    const Tile hidden = gate * Applied(*w_, functions_, 2, w_->Read(cell_));
    if (!layer_.Has("projection")) return w_->Emit(hidden);
    Project(hidden);
  }

 private:
  Layer::Kernel& Start(absl::string_view name, int64_t units = 0) {
    return w_.emplace(layer_, name, units == 0 ? units_ : units);
  }

  Tile Sum(int gate) {
    const Tile input = w_->Read(inputs_, gate);
    Tile sum = input + w_->Read(sums_, gate);
    if (!layer_.Has("peephole") || gate == output_gate_ + 2) return sum;
    const Tile weight = w_->Read(layer_.Slot("peephole"), gate);
    return MultiplyAdd(weight, w_->Read(cell_), sum);
  }

  Tile Gate(int gate) {
    Tile value = normalized_ ? w_->Read(*normalized_, gate) : Sum(gate);
    if (normalized_) value = value * w_->Read(layer_.Slot("norm_scale"), gate);
    return Applied(*w_, functions_, gate == output_gate_ + 2 ? 1 : 0,
                   Clipped(*w_, w_->Plus(value, "bias", gate), "clip", op_.clip));
  }

  // Ends the kernel.
  void Normalize(Layer::Kernel& w, int first, int count) {
    for (int gate = first; gate < first + count; ++gate) w.Write(*normalized_, Sum(gate), gate);
    w.End();
    const TensorView gates =
        WithAxisSplit(Part(*normalized_, 1, first * units_, count * units_), 1, {count, units_});
    const Normalization n{
        .parameter = op_.epsilon, .tensors = {{"src", gates}, {"dst", gates}}, .axes = {2}};
    AddNormalization(layer_.writer(), n, ChooseNormalization(n, layer_.writer().device()));
  }

  void UpdateCell(Layer::Kernel& w) {
    const Tile first = Gate(op_.coupled ? output_gate_ + 1 : 0);
    const Tile second = op_.coupled || op_.input_forget ? 1.0 - first : Gate(output_gate_ + 1);
    const Tile& input = op_.coupled ? second : first;
    const Tile& forget = op_.coupled ? first : second;
    const Tile added = input * Gate(output_gate_ + 2);
    w.Update("last_cell",
             Clipped(w, MultiplyAdd(forget, w.Read(cell_), added), "cell_clip", op_.cell_clip));
  }

  void Project(const Tile& hidden) {
    const DataType type = layer_.Slot("src").info.dtype;
    TensorView unprojected =
        layer_.writer().Scratch("unprojected", IsFloat(type) ? type : kS8, cell_.info.shape);
    if (!IsFloat(type)) unprojected.info.quantization.scales = {0x1p-7f};
    w_->Write(unprojected, hidden);
    w_->End();
    const TensorView sums = layer_.Product(unprojected, "projection");
    Layer::Kernel& w = Start("lstm_projection", sums.info.dim(1));
    w.Emit(Clipped(w, w.Plus(w.Read(sums), "projection_bias"), "projection_clip",
                   op_.projection_clip));
  }

  Layer& layer_;
  const Lstm& op_;
  GateFunctions functions_;
  TensorView inputs_;
  TensorView cell_;
  int64_t units_;
  int output_gate_;  // The forget gate and the candidate follow it.
  TensorView sums_;
  std::optional<TensorView> normalized_;
  std::optional<Layer::Kernel> w_;
};

void AddLstm(Layer& layer, const Lstm& op) {
  layer.StartState("cell");
  layer.Run([&](const TensorView& inputs) { LstmStep(layer, op, inputs).Write(); });
}

template <typename Op>
Implementation AsLayer(void (*add)(Layer&, const Op&)) {
  return ImplementPlainly([=](RecipeWriter& r, const Problem& problem) {
    const Op& op = *problem.op().As<Op>();
    Layer layer(r, problem, op.reverse);
    add(layer, op);
  });
}

}  // namespace

Implementation ImplementationOf(const Rnn& /*op*/) { return AsLayer(AddRnn); }
Implementation ImplementationOf(const Gru& /*op*/) { return AsLayer(AddGru); }
Implementation ImplementationOf(const Lstm& /*op*/) { return AsLayer(AddLstm); }

}  // namespace tessera
