// Recurrent layers over a whole sequence, in one direction. With g gates of n units each:
//
//   src          [steps, batch, inputs]
//   weights      [g * n, inputs]
//   recurrence   [g * n, outputs], where outputs is n unless an LSTM projects
//   bias         optional; [g * n]
//   hidden       optional; [batch, outputs]: the first state, by default zero
//   lengths      optional; [batch], s32: past its length a sequence keeps its state and gives
//                zeros. One that is negative or above `steps` is an error.
//   dst          [steps, batch, outputs]
//   last_hidden  [batch, outputs]
//
// Gates are computed in f32. The state is rounded to last_hidden's type after each step, so a
// sequence gives the same result in one run or in several.
//
// With u8 or s8, the products are summed exactly, the matrices may have a scale for each row, and
// the vectors are floats or quantized numbers of up to 16 bits. By default an output is quantized
// like the first state. Without that, a state between -1 and 1 has a scale of 2^-7, and a cell
// 2^-11.
//
// `functions` replaces a layer's activations, as in "hard_sigmoid(0.2,0.5);tanh;tanh". A `clip`
// other than 0 limits the magnitude of each gate before its activation.

#ifndef TESSERA_CORE_OPS_RECURRENT_H_
#define TESSERA_CORE_OPS_RECURRENT_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/ops/activation.h"
#include "core/ops/operator.h"
#include "core/tensor_info.h"

namespace tessera {

// One of a layer's `functions`: NAME, NAME(alpha) or NAME(alpha,beta).
struct GateFunction {
  enum class Kind {
    kLogistic,
    kTanh,
    kRelu,
    kSoftsign,         // x / (1 + |x|)
    kSoftRelu,         // log(1 + exp(x))
    kLeakyRelu,        // x < 0 ? alpha * x : x
    kThresholdedRelu,  // x > alpha ? x : 0
    kElu,              // x < 0 ? alpha * (exp(x) - 1) : x
    kLinear,           // alpha * x + beta
    kHardSigmoid,      // min(max(alpha * x + beta, 0), 1)
    kScaledTanh,       // alpha * tanh(beta * x)
  };

  // How many of alpha and beta it has. The text must give them all.
  int parameters() const { return kind >= Kind::kLinear ? 2 : (kind >= Kind::kLeakyRelu ? 1 : 0); }
  static std::string Format(std::span<const GateFunction> functions);

  friend bool operator==(const GateFunction&, const GateFunction&) = default;

  Kind kind = Kind::kLogistic;
  float alpha = 0;
  float beta = 0;
};
using GateFunctions = std::vector<GateFunction>;

// "rnn": h = activation(W x + R h + bias).
struct Rnn {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  absl::StatusOr<GateFunctions> Functions() const;  // None if `activation` applies.

  Activation activation = {Activation::Kind::kTanh};
  bool reverse = false;   // From the last step to the first.
  std::string functions;  // One, in place of `activation`.
  float clip = 0;
};

// "gru", with the gates z, r and c. With an optional `recurrence_bias`, b':
//   z, r = logistic(W x + bias + R h + b')
//   c    = tanh(W x + bias + R (r * h) + b')
//   h    = (1 - z) * c + z * h
struct Gru {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  absl::StatusOr<GateFunctions> Functions() const;  // Both, given or not.

  bool linear_before_reset = false;  // c = tanh(W x + bias + r * (R h + b')), as in PyTorch.
  bool reverse = false;
  std::string functions;  // Two: in place of logistic, and of tanh.
  float clip = 0;
};

// "lstm", with the gates i, o, f and g, as in ONNX:
//   i, f = logistic(gate), and g = tanh(gate)
//   cell = f * cell + i * g
//   h    = projection * (logistic(o's gate) * tanh(cell)) + projection_bias
// where gate = norm(W x + R h + peephole * cell) * norm_scale + bias, and o sees the new cell.
//
//   cell, last_cell  [batch, n]; s16 if src is quantized. The first is optional, as are the rest:
//   peephole         [(g - 1) * n], for all gates but g
//   norm_scale       [g * n]; turns on a layer norm of each gate
//   projection       [outputs, n]; an 8-bit one quantizes its input with a scale of 2^-7
//   projection_bias  [outputs]
struct Lstm {
  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  absl::StatusOr<GateFunctions> Functions() const;  // All three, given or not.

  bool coupled = false;  // i = 1 - f, and there are only the gates o, f and g.
  // Limits on the magnitudes. 0 is none.
  float cell_clip = 0;
  float projection_clip = 0;
  float epsilon = 1e-8f;  // Of the norm.
  bool reverse = false;
  std::string functions;  // Three: in place of logistic, of g's tanh, and of the cell's.
  float clip = 0;
  bool input_forget = false;  // f = 1 - i, as in ONNX. The rows of f's gate then have no effect.
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_RECURRENT_H_
