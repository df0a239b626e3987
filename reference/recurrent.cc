#include "reference/recurrent.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "absl/strings/str_cat.h"
#include "reference/coordinates.h"
#include "reference/function_errors.h"
#include "reference/functions.h"
#include "reference/grouping.h"
#include "reference/moments.h"
#include "reference/output_stage.h"
#include "reference/summation.h"
#include "reference/tensor_values.h"

namespace tessera::reference {
namespace {

// A vector, rounded to the type and quantization of a tensor.
struct GateInput {
  static GateInput Of(const Approximate& reals, const TensorInfo& info) {
    return {RoundToCentered(reals, info), &info};
  }
  Approximate reals() const { return Dequantized(steps, *info); }

  Approximate steps;
  const TensorInfo* info = nullptr;
};

class Weights {
 public:
  // Empty if the slot is.
  Weights(const Request& request, absl::string_view slot) : info_(request.problem.Find(slot)) {
    if (info_ != nullptr) rows_ = StoredRows(request, slot, 0, info_->dim(0));
  }

  SumTerms Times(const GateInput& x) const { return Times(x, 0, rows_.rows()); }

  SumTerms Times(const GateInput& x, int64_t first_row, int64_t rows) const {
    SumTerms products = DotProductsOf(rows_.middleRows(first_row, rows), x.steps);
    // Tensor cores truncate, which costs a second rounding in each step.
    if (info_->dtype == DataType::kF16) products.count *= 2;
    if (IsFloat(info_->dtype)) return products;
    const Numbers scales = Consecutive(first_row, rows).unaryExpr([&](int64_t row) -> double {
      return ScaleOfChannel(*info_, row);
    });
    // The sums are exact, but f32 may not hold them.
    return SeparateSumsOf(WithRoundings(products.sum, 1) *
                          Constants(scales * x.info->quantization.scales[0]));
  }

 private:
  const TensorInfo* info_;
  RowMajorMatrix rows_;
};

// The state of one sequence, before it is rounded.
struct State {
  Approximate hidden;
  Approximate cell;
};

// What an RNN, a GRU and an LSTM have in common.
struct Layer {
  Layer(const Request& asked, int64_t gates)
      : request(asked),
        units(asked.input("weights").shape()[0] / gates),
        weights(asked, "weights"),
        recurrence(asked, "recurrence") {}

  // One gate's part of a vector, or zeros.
  Approximate Vector(absl::string_view slot, int64_t gate) const {
    return RealsOr(0, request, slot, Consecutive(gate * units, units));
  }
  SumTerms Input(const GateInput& x, int64_t gate) const {
    return weights.Times(x, gate * units, units);
  }
  SumTerms Recurrent(const GateInput& h, int64_t gate) const {
    return recurrence.Times(h, gate * units, units);
  }
  GateInput AsHidden(const Approximate& reals) const {
    return GateInput::Of(reals, request.problem.tensor("last_hidden"));
  }

  const Request& request;
  int64_t units;
  Weights weights;
  Weights recurrence;
};

using CellStep = std::function<State(const GateInput& x, const State& before)>;

// Runs only the sequences of which something is wanted.
Expected Unrolled(const Layer& layer, bool reverse, const CellStep& step) {
  const Request& request = layer.request;
  const TensorInfo& src = request.problem.tensor("src");
  const int64_t steps = src.dim(0);
  const int64_t batch = src.dim(1);
  const int64_t width = request.output.dim(-1);
  const auto run = [&](int64_t sequence, const Indices& wanted) {
    const auto first = [&](absl::string_view slot, int64_t size) {
      return Exact(RealsOr(0, request, slot, Consecutive(sequence * size, size)).value);
    };
    State state = {first("hidden", request.problem.tensor("dst").dim(-1)),
                   first("cell", layer.units)};
    const HostTensor* lengths = request.Find("lengths");
    Approximate history = Zeros(steps * width);
    for (int64_t i = 0; i < steps; ++i) {
      const int64_t time = reverse ? steps - 1 - i : i;
      if (lengths != nullptr && static_cast<double>(time) >= lengths->Get(sequence)) continue;
      state = step(
          {Exact(StoredRows(request, "src", time * batch + sequence, 1).transpose().array()), &src},
          state);
      if (request.slot == "dst") history.SetPart(time * width, state.hidden);
    }
    const Indices units = Coordinates(wanted, {batch, width}, 1);
    if (request.slot == "dst") return history.At(wanted / (batch * width) * width + units);
    return (request.slot == "last_cell" ? state.cell : state.hidden).At(units);
  };
  Expected expected = TrackedResult(
      request, ComputeByKey(request, [&](int64_t index) { return index / width % batch; }, run));
  const HostTensor* lengths = request.Find("lengths");
  for (int64_t i = 0; lengths != nullptr && i < batch && width > 0; ++i) {
    const auto length = static_cast<int64_t>(lengths->Get(i));
    if (length >= 0 && length <= steps) continue;
    expected.fault = absl::StrCat("a length is ", length, ", but must be from 0 to the ", steps,
                                  " steps of src");
  }
  return expected;
}

Approximate Clipped(const Approximate& x, float limit) {
  return limit == 0 ? x : Clamp(x, -limit, limit);
}

Approximate GateValue(const GateFunction& function, const Approximate& x) {
  using enum GateFunction::Kind;
  const double alpha = function.alpha;
  const double beta = function.beta;
  // Of a function whose slope is at most `slope`, and whose own error is that of "unary".
  const auto as_unary = [&](const Unary& op, double slope) {
    Approximate y = x;
    for (int64_t i = 0; i < y.size(); ++i) {
      y.value[i] = ApplyToReal(op, x.value[i]);
      const double reach = std::abs(y.value[i]) + slope * x.error[i];
      y.error[i] = slope * x.error[i] + ErrorOf(op, x.value[i], reach) + kFlushed;
    }
    return y;
  };
  switch (function.kind) {
    case kLogistic:
      return Logistic(x);
    case kTanh:
      return Tanh(x);
    case kRelu:
      return Max(x, 0);
    case kSoftsign:
      return as_unary({Unary::Function::kSoftsign}, 1);
    case kSoftRelu:
      return as_unary({Unary::Function::kSoftRelu}, 1);
    case kLeakyRelu:
      return Activated({Activation::Kind::kLeakyRelu, function.alpha}, x);
    case kThresholdedRelu: {
      // Near the threshold a kernel may land on either side of the jump.
      const Numbers kept = (x.value > alpha).select(x.error, 0);
      return {(x.value > alpha).select(x.value, 0),
              ((x.value - alpha).abs() < x.error).select(x.value.abs() + x.error, kept)};
    }
    case kElu:
      return as_unary({Unary::Function::kElu, function.alpha}, std::max(std::abs(alpha), 1.0));
    case kLinear:
      return alpha * x + beta;
    case kHardSigmoid:
      return Clamp(alpha * x + beta, 0, 1);
    case kScaledTanh:
      return alpha * Tanh(beta * x);
  }
  return x;
}

// The type and quantization to which a projection's input is rounded.
TensorInfo ProjectedForm(DataType src) {
  TensorInfo info(IsFloat(src) ? src : DataType::kS8, {});
  if (!IsFloat(src)) info.quantization.scales = {0x1p-7f};
  return info;
}

}  // namespace

Expected Evaluate(const Rnn& op, const Request& request) {
  const Layer layer(request, 1);
  const GateFunctions functions = op.Functions().value();
  return Unrolled(layer, op.reverse, [&](const GateInput& x, const State& before) {
    const SumTerms gate = layer.Input(x, 0) + layer.Recurrent(layer.AsHidden(before.hidden), 0) +
                          SeparateSumsOf(layer.Vector("bias", 0));
    const Approximate sum = Clipped(Total(gate), op.clip);
    return State{functions.empty() ? Activated(op.activation, sum) : GateValue(functions[0], sum)};
  });
}

Expected Evaluate(const Gru& op, const Request& request) {
  const Layer layer(request, 3);
  const GateFunctions functions = op.Functions().value();
  const auto activated = [&](int function, const SumTerms& terms) {
    return GateValue(functions[function], Clipped(Total(terms), op.clip));
  };
  return Unrolled(layer, op.reverse, [&](const GateInput& x, const State& before) {
    const auto input = [&](int gate) {
      return layer.Input(x, gate) + SeparateSumsOf(layer.Vector("bias", gate));
    };
    const auto recurrent = [&](const GateInput& h, int gate) {
      return layer.Recurrent(h, gate) + SeparateSumsOf(layer.Vector("recurrence_bias", gate));
    };
    const GateInput h = layer.AsHidden(before.hidden);
    const Approximate z = activated(0, input(0) + recurrent(h, 0));
    const Approximate r = activated(0, input(1) + recurrent(h, 1));
    const SumTerms reset = op.linear_before_reset ? SeparateSumsOf(r * Total(recurrent(h, 2)))
                                                  : recurrent(layer.AsHidden(r * h.reals()), 2);
    return State{(1 - z) * activated(1, input(2) + reset) + z * h.reals()};
  });
}

Expected Evaluate(const Lstm& op, const Request& request) {
  const int output_gate = op.coupled ? 0 : 1;
  const int forget_gate = output_gate + 1;
  const int cell_gate = output_gate + 2;
  const Layer layer(request, cell_gate + 1);
  const GateFunctions functions = op.Functions().value();
  const Weights projection(request, "projection");
  const TensorInfo projected_form = ProjectedForm(request.input("src").dtype());
  const auto as_cell = [&](const Approximate& reals) {
    return GateInput::Of(reals, request.problem.tensor("last_cell")).reals();
  };
  return Unrolled(layer, op.reverse, [&](const GateInput& x, const State& before) {
    const GateInput h = layer.AsHidden(before.hidden);
    const auto sum = [&](int which, const Approximate& cell) {
      SumTerms terms = layer.Input(x, which) + layer.Recurrent(h, which);
      if (request.Find("peephole") != nullptr && which != cell_gate)
        terms = terms + SeparateSumsOf(layer.Vector("peephole", which) * cell);
      if (request.Find("norm_scale") == nullptr)
        return Total(terms + SeparateSumsOf(layer.Vector("bias", which)));
      const Approximate sums = Total(terms);
      return Moments(sums, op.epsilon, request.author).Standardized(sums) *
                 layer.Vector("norm_scale", which) +
             layer.Vector("bias", which);
    };
    const auto gate = [&](int which, const Approximate& cell) {
      return GateValue(functions[which == cell_gate ? 1 : 0], Clipped(sum(which, cell), op.clip));
    };
    const Approximate old_cell = as_cell(before.cell);
    const Approximate f = op.input_forget ? 1 - gate(0, old_cell) : gate(forget_gate, old_cell);
    const Approximate i = op.coupled ? 1 - f : gate(0, old_cell);
    State state = {.cell = Clipped(f * old_cell + i * gate(cell_gate, old_cell), op.cell_clip)};
    const Approximate cell = as_cell(state.cell);
    state.hidden = gate(output_gate, cell) * GateValue(functions[2], cell);
    if (request.Find("projection") == nullptr) return state;
    const Approximate bias =
        RealsOr(0, request, "projection_bias", Consecutive(0, before.hidden.size()));
    state.hidden = Clipped(
        Total(projection.Times(GateInput::Of(state.hidden, projected_form)) + SeparateSumsOf(bias)),
        op.projection_clip);
    return state;
  });
}

}  // namespace tessera::reference
