#include "core/ops/recurrent.h"

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "core/ops/checks.h"
#include "core/status.h"

namespace tessera {
namespace {

using enum DataType;
using enum Slot::Role;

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
  TESSERA_RETURN_IF_ERROR(CheckRange("steps", src.dim(0), 0, kMaxRecurrentSteps));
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

const Signature& Rnn::signature() {
  static const Signature kSignature =
      RecurrentSignature("rnn", "a plain recurrent layer", {}, "CLRNNLayer", "RNN");
  return kSignature;
}

void Rnn::Visit(AttributeVisitor& visitor) {
  activation.Visit(visitor);
  visitor.Flag("reverse", reverse);
}

absl::StatusOr<TensorInfos> Rnn::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(activation.Validate());
  using enum Activation::Kind;
  return SequenceOutputs(tensors, 1, activation.kind == kTanh || activation.kind == kLogistic);
}

const Signature& Gru::signature() {
  static const Signature kSignature = RecurrentSignature(
      "gru", "a layer of gated recurrent units", {VectorSlot("recurrence_bias")}, "", "GRU");
  return kSignature;
}

void Gru::Visit(AttributeVisitor& visitor) {
  visitor.Flag("linear_before_reset", linear_before_reset);
  visitor.Flag("reverse", reverse);
}

absl::StatusOr<TensorInfos> Gru::Outputs(const TensorInfos& tensors) const {
  return SequenceOutputs(tensors, 3, /*bounded=*/true);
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
  visitor.Flag("reverse", reverse);
}

absl::StatusOr<TensorInfos> Lstm::Outputs(const TensorInfos& tensors) const {
  const int gates = coupled ? 3 : 4;
  TESSERA_ASSIGN_OR_RETURN(TensorInfos outputs,
                           SequenceOutputs(tensors, gates, !tensors.contains("projection")));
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
