#include "core/ops/indexing.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "core/math.h"
#include "core/ops/checks.h"
#include "core/status.h"

namespace tessera {
namespace {

using enum DataType;
using enum Slot::Role;

Signature IndexingSignature(std::string name, std::string summary, std::string compute_library,
                            std::string onnx, bool scatters = false) {
  Signature signature = {.name = std::move(name),
                         .summary = std::move(summary),
                         .slots = {{"src"}, {"indices", kInput, kS64}, {"dst", kOutput}},
                         .dtypes = AllTypes(),
                         .compute_library = std::move(compute_library),
                         .onnx = std::move(onnx)};
  if (!scatters) return signature;
  signature.slots.insert(signature.slots.end() - 1, {"updates"});
  signature.accuracy = absl::StrCat(kTrackedAccuracy, " for a sum of floats; otherwise exact");
  return signature;
}

absl::Status CheckIndexType(const TensorInfos& tensors) {
  return CheckType("indices", tensors.at("indices"), {kS64, kS32});
}

absl::Status CheckElementIndices(const TensorInfos& tensors, int64_t axis) {
  const TensorInfo& src = tensors.at("src");
  const TensorInfo& indices = tensors.at("indices");
  TESSERA_RETURN_IF_ERROR(CheckIndexType(tensors));
  TESSERA_RETURN_IF_ERROR(CheckAxes("axis", {axis}, src.rank()));
  TESSERA_RETURN_IF_ERROR(CheckRank("indices", indices, src.rank(), src.rank()));
  for (int i = 0; i < src.rank(); ++i) {
    if (i != AxisIndex(axis, src.rank()) && indices.dim(i) > src.dim(i)) {
      return InvalidArgument("indices is ", FormatDims(indices.shape),
                             ", which is longer along axis ", i, " than src, ",
                             FormatDims(src.shape));
    }
  }
  return absl::OkStatus();
}

// The shape of what the index tuples select.
absl::StatusOr<Dims> SelectedShape(const TensorInfos& tensors, int64_t batch_axes) {
  const TensorInfo& src = tensors.at("src");
  const TensorInfo& indices = tensors.at("indices");
  TESSERA_RETURN_IF_ERROR(CheckIndexType(tensors));
  TESSERA_RETURN_IF_ERROR(CheckRank("src", src, 1));
  TESSERA_RETURN_IF_ERROR(CheckRank("indices", indices, 1));
  TESSERA_RETURN_IF_ERROR(
      CheckRange("batch_axes", batch_axes, 0, std::min(src.rank(), indices.rank()) - 1));
  TESSERA_RETURN_IF_ERROR(
      CheckRange("the last dimension of indices", indices.dim(-1), 1, src.rank() - batch_axes));
  if (!std::equal(src.shape.begin(), src.shape.begin() + batch_axes, indices.shape.begin())) {
    return InvalidArgument("src is ", FormatDims(src.shape), " and indices is ",
                           FormatDims(indices.shape), ", but their batch axes must agree");
  }
  Dims shape(indices.shape.begin(), indices.shape.end() - 1);
  shape.insert(shape.end(), src.shape.begin() + batch_axes + indices.dim(-1), src.shape.end());
  return shape;
}

void VisitUpdate(AttributeVisitor& visitor, Update& update, bool& unique) {
  visitor.Enum("update", update, {"replace", "add", "subtract", "multiply", "min", "max"});
  visitor.Flag("unique", unique);
}

absl::StatusOr<TensorInfos> ScatterOutputs(const TensorInfos& tensors, const Dims& updates,
                                           Update update, OutOfRange out_of_range) {
  const TensorInfo& src = tensors.at("src");
  TESSERA_RETURN_IF_ERROR(CheckShape(tensors, "updates", updates));
  // No kernel runs for an empty output, so a bad index must be reported here.
  if (out_of_range != OutOfRange::kSkip && src.elements() == 0 &&
      tensors.at("updates").elements() > 0) {
    return InvalidArgument("every index is out of range, as src is ", FormatDims(src.shape));
  }
  TESSERA_RETURN_IF_ERROR(CheckLikeSrc(tensors, "updates"));
  TESSERA_RETURN_IF_ERROR(CheckCount("the number of indices", tensors.at("indices").elements()));
  if (update != Update::kReplace) {
    TESSERA_RETURN_IF_ERROR(
        CheckType("src", src, {kF32, kF16, kBF16, kS8, kU8, kS16, kU16, kS32, kU32, kS64}));
    if (update < Update::kMin)
      TESSERA_RETURN_IF_ERROR(CheckNotQuantized(tensors, "only replace, min and max apply"));
  }
  return MovementOutputs(tensors, src.shape);
}

}  // namespace

const Signature& Gather::signature() {
  static const Signature kSignature =
      IndexingSignature("gather", "picks slices along an axis", "CLGather", "Gather");
  return kSignature;
}

void Gather::Visit(AttributeVisitor& visitor) {
  visitor.Integer("axis", axis);
  VisitOutOfRange(visitor, out_of_range);
}

absl::StatusOr<TensorInfos> Gather::Outputs(const TensorInfos& tensors) const {
  const TensorInfo& src = tensors.at("src");
  const Dims& picks = tensors.at("indices").shape;
  TESSERA_RETURN_IF_ERROR(CheckIndexType(tensors));
  TESSERA_RETURN_IF_ERROR(CheckAxes("axis", {axis}, src.rank()));
  Dims shape = src.shape;
  shape.insert(shape.erase(shape.begin() + AxisIndex(axis, src.rank())), picks.begin(),
               picks.end());
  return MovementOutputs(tensors, shape);
}

const Signature& GatherElements::signature() {
  static const Signature kSignature =
      IndexingSignature("gather_elements", "picks elements along an axis", "", "GatherElements");
  return kSignature;
}

void GatherElements::Visit(AttributeVisitor& visitor) {
  visitor.Integer("axis", axis);
  VisitOutOfRange(visitor, out_of_range);
}

absl::StatusOr<TensorInfos> GatherElements::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckElementIndices(tensors, axis));
  return MovementOutputs(tensors, tensors.at("indices").shape);
}

const Signature& GatherNd::signature() {
  static const Signature kSignature =
      IndexingSignature("gather_nd", "picks slices by tuples of indices", "", "GatherND");
  return kSignature;
}

void GatherNd::Visit(AttributeVisitor& visitor) {
  visitor.Integer("batch_axes", batch_axes);
  VisitOutOfRange(visitor, out_of_range);
}

absl::StatusOr<TensorInfos> GatherNd::Outputs(const TensorInfos& tensors) const {
  TESSERA_ASSIGN_OR_RETURN(const Dims shape, SelectedShape(tensors, batch_axes));
  return MovementOutputs(tensors, shape);
}

const Signature& ScatterElements::signature() {
  static const Signature kSignature =
      IndexingSignature("scatter_elements", "updates elements along an axis", "", "ScatterElements",
                        /*scatters=*/true);
  return kSignature;
}

void ScatterElements::Visit(AttributeVisitor& visitor) {
  visitor.Integer("axis", axis);
  VisitUpdate(visitor, update, unique);
  VisitOutOfRange(visitor, out_of_range);
}

absl::StatusOr<TensorInfos> ScatterElements::Outputs(const TensorInfos& tensors) const {
  TESSERA_RETURN_IF_ERROR(CheckElementIndices(tensors, axis));
  return ScatterOutputs(tensors, tensors.at("indices").shape, update, out_of_range);
}

const Signature& ScatterNd::signature() {
  static const Signature kSignature =
      IndexingSignature("scatter_nd", "updates slices by tuples of indices", "CLScatter",
                        "ScatterND", /*scatters=*/true);
  return kSignature;
}

void ScatterNd::Visit(AttributeVisitor& visitor) {
  VisitUpdate(visitor, update, unique);
  VisitOutOfRange(visitor, out_of_range);
}

absl::StatusOr<TensorInfos> ScatterNd::Outputs(const TensorInfos& tensors) const {
  TESSERA_ASSIGN_OR_RETURN(const Dims shape, SelectedShape(tensors, 0));
  return ScatterOutputs(tensors, shape, update, out_of_range);
}

}  // namespace tessera
