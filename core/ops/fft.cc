#include "core/ops/fft.h"

#include <string>
#include <utility>

#include "core/math.h"
#include "core/ops/checks.h"
#include "core/status.h"

namespace tessera {
namespace {

// A plan holds a table of about this many roots of unity.
constexpr int64_t kLongestAxis = int64_t{1} << 24;

Signature FftSignature(std::string name, std::string summary, std::string compute_library) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .slots = {{"src"}, {"dst", Slot::Role::kOutput}},
          .dtypes = {DataType::kF32, DataType::kF16},
          .images = Images::kInputs,
          .accuracy = "[A transform](transforms.md)",
          .compute_library = std::move(compute_library),
          .onnx = "DFT, STFT"};
}

absl::StatusOr<TensorInfos> FftOutputs(const TensorInfos& tensors, int axes, bool real) {
  const TensorInfo& src = tensors.at("src");
  TESSERA_RETURN_IF_ERROR(CheckRank("src", src, axes + 1));
  TESSERA_RETURN_IF_ERROR(CheckType("src", src, Fft1d::signature().dtypes));
  TESSERA_RETURN_IF_ERROR(CheckSameTypes(tensors, "src"));
  if (src.dim(-1) != 1 && src.dim(-1) != 2) {
    return InvalidArgument("src is ", FormatDims(src.shape),
                           ", but its last axis must be 1 for real values, or 2 for complex ones");
  }
  Dims shape = src.shape;
  shape.back() = 2;
  TESSERA_RETURN_IF_ERROR(
      CheckCount("the number of real and imaginary parts", SaturatingProduct(shape)));
  if (real) shape.back() = 1;
  return TensorInfos{{"dst", TensorInfo(src.dtype, shape)}};
}

// Returns the axis counted from the outermost.
absl::StatusOr<int> CheckAxis(absl::string_view key, int64_t given, const TensorInfo& src) {
  const int rank = src.rank() - 1;
  TESSERA_RETURN_IF_ERROR(CheckRange(key, given, -rank, rank - 1));
  const auto axis = static_cast<int>(given < 0 ? given + rank : given);
  const int64_t length = src.dim(axis);
  if (length > kLongestAxis) {
    return InvalidArgument("axis ", axis, " of src has length ", length, ", above the limit of ",
                           kLongestAxis);
  }
  return axis;
}

}  // namespace

const Signature& Fft1d::signature() {
  static const Signature kSignature =
      FftSignature("fft1d", "Fourier transform, or its inverse, along one axis", "CLFFT1D");
  return kSignature;
}

void Fft1d::Visit(AttributeVisitor& visitor) {
  visitor.Integer("axis", axis);
  visitor.Flag("inverse", inverse);
  visitor.Flag("real_output", real_output);
}

absl::StatusOr<TensorInfos> Fft1d::Outputs(const TensorInfos& tensors) const {
  TESSERA_ASSIGN_OR_RETURN(TensorInfos outputs, FftOutputs(tensors, 1, real_output));
  TESSERA_RETURN_IF_ERROR(CheckAxis("axis", axis, tensors.at("src")).status());
  return outputs;
}

const Signature& Fft2d::signature() {
  static const Signature kSignature =
      FftSignature("fft2d", "Fourier transform, or its inverse, along two axes", "CLFFT2D");
  return kSignature;
}

void Fft2d::Visit(AttributeVisitor& visitor) {
  visitor.Integers("axes", axes.data(), 2);
  visitor.Flag("inverse", inverse);
  visitor.Flag("real_output", real_output);
}

absl::StatusOr<TensorInfos> Fft2d::Outputs(const TensorInfos& tensors) const {
  TESSERA_ASSIGN_OR_RETURN(TensorInfos outputs, FftOutputs(tensors, 2, real_output));
  TESSERA_ASSIGN_OR_RETURN(const int first, CheckAxis("axes", axes[0], tensors.at("src")));
  TESSERA_ASSIGN_OR_RETURN(const int second, CheckAxis("axes", axes[1], tensors.at("src")));
  if (first == second) {
    return InvalidArgument("axes=", axes[0], ",", axes[1], " names axis ", first,
                           " twice, but the axes must differ");
  }
  return outputs;
}

}  // namespace tessera
