#include "core/ops/recurrent.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/ops/checks.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera {
namespace {

using enum DataType;
using enum Slot::Role;

constexpr auto kGateFunctionNames = std::to_array<absl::string_view>(
    {"logistic", "tanh", "relu", "softsign", "soft_relu", "leaky_relu", "thresholded_relu", "elu",
     "linear", "hard_sigmoid", "scaled_tanh"});
constexpr GateFunction kLogisticGate = {GateFunction::Kind::kLogistic};
constexpr GateFunction kTanhGate = {GateFunction::Kind::kTanh};

absl::StatusOr<GateFunction> ParseGateFunction(absl::string_view text) {
  const absl::string_view name = text.substr(0, text.find('('));
  const auto* found = std::ranges::find(kGateFunctionNames, name);
  if (found == kGateFunctionNames.end()) {
    return InvalidArgument("functions has ", Quote(name), ", which is none of ",
                           absl::StrJoin(kGateFunctionNames, ", "));
  }
  GateFunction function = {static_cast<GateFunction::Kind>(found - kGateFunctionNames.begin())};
  absl::string_view rest = text.substr(name.size());
  std::vector<absl::string_view> numbers;
  if (absl::ConsumePrefix(&rest, "(") && absl::ConsumeSuffix(&rest, ")"))
    numbers = absl::StrSplit(rest, ',');
  bool valid = std::ssize(numbers) == function.parameters() && numbers.empty() == (name == text);
  for (size_t i = 0; valid && i < numbers.size(); ++i) {
    float& parameter = i == 0 ? function.alpha : function.beta;
    valid = absl::SimpleAtof(numbers[i], &parameter) && std::isfinite(parameter);
  }
  if (valid) return function;
  return InvalidArgument("functions has ", Quote(text), ", but ", name, " takes ",
                         function.parameters(), " finite numbers in brackets");
}

absl::StatusOr<GateFunctions> ParseGateFunctions(const std::string& text, GateFunctions usual) {
  if (text.empty()) return usual;
  const std::vector<absl::string_view> parts = absl::StrSplit(text, ';');
  if (parts.size() != usual.size())
    return InvalidArgument("functions lists ", parts.size(), ", but the layer has ", usual.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    TESSERA_ASSIGN_OR_RETURN(usual[i], ParseGateFunction(parts[i]));
  }
  return usual;
}

// Whether the functions keep the state between -1 and 1.
template <typename Op>
absl::StatusOr<bool> CheckGates(const Op& op) {
  TESSERA_RETURN_IF_ERROR(CheckFinite("clip", op.clip, 0));
  TESSERA_ASSIGN_OR_RETURN(const GateFunctions functions, op.Functions());
  return std::ranges::all_of(functions, [](const GateFunction& function) {
    using enum GateFunction::Kind;
    return function.kind == kLogistic || function.kind == kTanh || function.kind == kSoftsign ||
           function.kind == kHardSigmoid;
  });
}

template <typename Op>
void VisitGates(Op& op, AttributeVisitor& visitor) {
  visitor.Flag("reverse", op.reverse);
  visitor.Word("functions", op.functions);
  visitor.Real("clip", op.clip);
}

Slot VectorSlot(std::string name) {
  return {.name = std::move(name), .role = kOptionalInput, .implied_quantized_dtype = kF32};
}

Signature RecurrentSignature(std::string name, std::string summary, const std::vector<Slot>& more,
                             std::string compute_library, std::string onnx) {
  std::vector<Slot> slots = {{"src"},
                             {"weights"},
                             {"recurrence"},
                             VectorSlot("bias"),
                             {"hidden", kOptionalInput},
                             {"lengths", kOptionalInput, kS32},
                             {"dst", kOutput},
                             {"last_hidden", kOutput}};
  for (const Slot& slot : more) slots.insert(slots.end() - (slot.role == kOutput ? 0 : 2), slot);
  return {.name = std::move(name),
          .summary = std::move(summary),
          .slots = std::move(slots),
          .dtypes = {kF32, kF16, kS8, kU8},
          .accuracy = kTrackedAccuracy,
          .compute_library = std::move(compute_library),
          .onnx = std::move(onnx)};
}

absl::Status CheckMatrix(const TensorInfos& tensors, const std::string& slot, const Dims& shape) {
  const DataType type = tensors.at("src").dtype;
  TESSERA_RETURN_IF_ERROR(CheckShape(tensors, slot, shape));
  TESSERA_RETURN_IF_ERROR(
      CheckType(slot, tensors.at(slot), IsFloat(type) ? std::vector{type} : std::vector{kS8, kU8}));
  return CheckScaleCount(slot, tensors.at(slot), shape[0]);
}

absl::Status CheckVector(const TensorInfos& tensors, const std::string& slot, const Dims& shape) {
  TESSERA_RETURN_IF_ERROR(CheckShape(tensors, slot, shape));
  return CheckReals(tensors, {slot});
}

// How an 8-bit dst is quantized by default. `bounded` if the state lies between -1 and 1.
TensorInfo DefaultState(const TensorInfos& tensors, bool bounded) {
  const TensorInfo& src = tensors.at("src");
  const TensorInfo* hidden = FindSlot(tensors, "hidden");
  if (hidden != nullptr && hidden->dtype == src.dtype) return *hidden;
  return bounded ? QuantizedToRange(src.dtype, -1, 1) : src;
}

absl::StatusOr<TensorInfos> SequenceOutputs(const TensorInfos& tensors, int gates, bool bounded) {
  const TensorInfo& src = tensors.at("src");
  TESSERA_RETURN_IF_ERROR(CheckType("src", src, Rnn::signature().dtypes));
  TESSERA_RETURN_IF_ERROR(CheckRank("src", src, 3, 3));
  TESSERA_RETURN_IF_ERROR(CheckRank("weights", tensors.at("weights"), 2, 2));
  TESSERA_RETURN_IF_ERROR(CheckCount("steps times batch", src.dim(0) * src.dim(1)));
  const int64_t rows = tensors.at("weights").dim(0);
  if (rows == 0 || rows % gates != 0)
    return InvalidArgument("weights has ", rows, " rows, but must have a positive multiple of ",
                           gates);
  int64_t width = rows / gates;
  if (const TensorInfo* projection = FindSlot(tensors, "projection")) {
    TESSERA_RETURN_IF_ERROR(CheckRank("projection", *projection, 2, 2));
    TESSERA_RETURN_IF_ERROR(CheckMatrix(tensors, "projection", {projection->dim(0), width}));
    width = projection->dim(0);
    if (width == 0) return InvalidArgument("projection has no rows");
  }
  TESSERA_RETURN_IF_ERROR(CheckMatrix(tensors, "weights", {rows, src.dim(2)}));
  TESSERA_RETURN_IF_ERROR(CheckMatrix(tensors, "recurrence", {rows, width}));
  for (const char* slot : {"bias", "recurrence_bias", "norm_scale"})
    TESSERA_RETURN_IF_ERROR(CheckVector(tensors, slot, {rows}));
  TESSERA_RETURN_IF_ERROR(CheckVector(tensors, "projection_bias", {width}));
  TESSERA_RETURN_IF_ERROR(CheckVector(tensors, "hidden", {src.dim(1), width}));
  TESSERA_RETURN_IF_ERROR(CheckShape(tensors, "lengths", {src.dim(1)}));
  if (const TensorInfo* lengths = FindSlot(tensors, "lengths"))
    TESSERA_RETURN_IF_ERROR(CheckType("lengths", *lengths, {kS32}));
  TESSERA_ASSIGN_OR_RETURN(TensorInfos outputs,
                           RealOutputs(Rnn::signature(), tensors, {src.dim(0), src.dim(1), width},
                                       DefaultState(tensors, bounded)));
  TESSERA_RETURN_IF_ERROR(CheckType("dst", outputs.at("dst"), {src.dtype}));
  outputs["last_hidden"] =
      OutputLike(tensors, "last_hidden", outputs.at("dst"), {src.dim(1), width});
  TESSERA_RETURN_IF_ERROR(CheckReals(outputs, {"last_hidden"}));
  TESSERA_RETURN_IF_ERROR(CheckType("last_hidden", outputs.at("last_hidden"), {src.dtype}));
  return outputs;
}

}  // namespace

std::string GateFunction::Format(std::span<const GateFunction> functions) {
  return absl::StrJoin(functions, ";", [](std::string* text, const GateFunction& function) {
    absl::StrAppend(text, kGateFunctionNames.at(static_cast<size_t>(function.kind)));
    if (function.parameters() == 0) return;
    absl::StrAppend(text, "(", FormatFloat(function.alpha));
    if (function.parameters() == 2) absl::StrAppend(text, ",", FormatFloat(function.beta));
    absl::StrAppend(text, ")");
  });
}

absl::StatusOr<GateFunctions> Rnn::Functions() const {
  if (functions.empty()) return GateFunctions();
  if (activation.kind != Activation::Kind::kTanh)
    return InvalidArgument("functions excludes an activation other than the default");
  return ParseGateFunctions(functions, {kTanhGate});
}

absl::StatusOr<GateFunctions> Gru::Functions() const {
  return ParseGateFunctions(functions, {kLogisticGate, kTanhGate});
}

absl::StatusOr<GateFunctions> Lstm::Functions() const {
  return ParseGateFunctions(functions, {kLogisticGate, kTanhGate, kTanhGate});
}

const Signature& Rnn::signature() {
  static const Signature kSignature =
      RecurrentSignature("rnn", "a plain recurrent layer", {}, "CLRNNLayer", "RNN");
  return kSignature;
}

void Rnn::Visit(AttributeVisitor& visitor) {
  activation.Visit(visitor);
  VisitGates(*this, visitor);
}

absl::StatusOr<TensorInfos> Rnn::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(activation.Validate());
  TESSERA_ASSIGN_OR_RETURN(const bool bounded, CheckGates(*this));
  using enum Activation::Kind;
  return SequenceOutputs(tensors, 1,
                         bounded && (activation.kind == kTanh || activation.kind == kLogistic));
}

const Signature& Gru::signature() {
  static const Signature kSignature = RecurrentSignature(
      "gru", "a layer of gated recurrent units", {VectorSlot("recurrence_bias")}, "", "GRU");
  return kSignature;
}

void Gru::Visit(AttributeVisitor& visitor) {
  visitor.Flag("linear_before_reset", linear_before_reset);
  VisitGates(*this, visitor);
}

absl::StatusOr<TensorInfos> Gru::Outputs(const TensorInfos& tensors) const {
  TESSERA_ASSIGN_OR_RETURN(const bool bounded, CheckGates(*this));
  return SequenceOutputs(tensors, 3, bounded);
}

const Signature& Lstm::signature() {
  static const Signature kSignature = RecurrentSignature(
      "lstm", "an LSTM layer, with peepholes, projection, coupled gates or layer norm",
      {{.name = "cell", .role = kOptionalInput, .implied_quantized_dtype = kS16},
       VectorSlot("peephole"),
       VectorSlot("norm_scale"),
       {"projection", kOptionalInput},
       VectorSlot("projection_bias"),
       {.name = "last_cell", .role = kOutput, .implied_quantized_dtype = kS16}},
      "CLLSTMLayer, CLLSTMLayerQuantized, CLQLSTMLayer", "LSTM");
  return kSignature;
}

void Lstm::Visit(AttributeVisitor& visitor) {
  visitor.Flag("coupled", coupled);
  visitor.Real("cell_clip", cell_clip);
  visitor.Real("projection_clip", projection_clip);
  visitor.Real("epsilon", epsilon);
  VisitGates(*this, visitor);
  visitor.Flag("input_forget", input_forget);
}

absl::StatusOr<TensorInfos> Lstm::Outputs(const TensorInfos& tensors) const {
  if (coupled && input_forget) return InvalidArgument("coupled excludes input_forget");
  TESSERA_ASSIGN_OR_RETURN(const bool bounded, CheckGates(*this));
  const int gates = coupled ? 3 : 4;
  TESSERA_ASSIGN_OR_RETURN(
      TensorInfos outputs,
      SequenceOutputs(tensors, gates, bounded && !tensors.contains("projection")));
  TESSERA_RETURN_IF_ERROR(CheckFinite("cell_clip", cell_clip, 0));
  TESSERA_RETURN_IF_ERROR(CheckFinite("projection_clip", projection_clip, 0));
  TESSERA_RETURN_IF_ERROR(CheckFinite("epsilon", epsilon, 0));
  if (!tensors.contains("projection") &&
      (tensors.contains("projection_bias") || projection_clip != 0)) {
    return InvalidArgument("projection_bias and projection_clip need a projection");
  }
  const TensorInfo& src = tensors.at("src");
  const Dims shape = {src.dim(1), tensors.at("weights").dim(0) / gates};
  TESSERA_RETURN_IF_ERROR(CheckVector(tensors, "cell", shape));
  TESSERA_RETURN_IF_ERROR(CheckVector(tensors, "peephole", {(gates - 1) * shape[1]}));
  const TensorInfo* cell = FindSlot(tensors, "cell");
  const TensorInfo usual = QuantizedToRange(IsFloat(src.dtype) ? src.dtype : kS16, -16, 16);
  outputs["last_cell"] = OutputLike(tensors, "last_cell", cell == nullptr ? usual : *cell, shape);
  TESSERA_RETURN_IF_ERROR(CheckReals(outputs, {"last_cell"}));
  return outputs;
}

}  // namespace tessera
