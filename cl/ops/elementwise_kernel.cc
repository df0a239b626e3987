#include "cl/ops/elementwise_kernel.h"

#include <algorithm>
#include <utility>

#include "cl/ops/contraction/epilogue_kernel.h"
#include "cl/ops/parameters.h"
#include "cl/ops/recipes.h"
#include "cl/targets/lowerings.h"
#include "core/math.h"
#include "core/status.h"

namespace tessera {
namespace {

using contraction::MatrixView;
using writer::Tile;

constexpr char kFamily[] = "elementwise";
constexpr int kMostWidth = 16;
// Keeps each index of a kernel within 32 bits.
constexpr int64_t kMostExtent = int64_t{1} << 30;
// A row this long is worth a second kernel for its ragged end, so that the rest moves as vectors.
constexpr int64_t kLongRow = 1024;

struct Schedule {
  int width = 4;
};

std::vector<Parameter<Schedule>> Parameters() {
  return {{"width", &Schedule::width, 1, kMostWidth, true}};
}

// The inputs and then the output, all in one shape.
using Views = std::vector<TensorView>;

// In the order of the output's memory, without axes of 1, and merged where every tensor allows.
Views Collapsed(const Views& views, bool keeps_last_axis) {
  const TensorInfo& output = views.back().info;
  std::vector<int> axes;
  for (int axis = 0; axis < output.rank(); ++axis) {
    if (output.dim(axis) > 1) axes.push_back(axis);
  }
  std::ranges::stable_sort(axes.begin(), axes.end() - (keeps_last_axis ? 1 : 0), std::greater(),
                           [&](int axis) { return output.stride(axis); });
  Views collapsed = views;
  for (TensorView& view : collapsed) view.info.shape = view.info.strides = {};
  for (const int axis : axes) {
    const int64_t size = output.dim(axis);
    const Dims& shape = collapsed.back().info.shape;
    bool merges = !shape.empty() && shape.back() * size <= kMostExtent;
    for (size_t i = 0; merges && i < views.size(); ++i) {
      merges = collapsed[i].info.strides.back() == views[i].info.stride(axis) * size;
    }
    for (size_t i = 0; i < views.size(); ++i) {
      TensorInfo& info = collapsed[i].info;
      if (!merges) {
        info.shape.push_back(1);
        info.strides.push_back(0);
      }
      info.shape.back() *= size;
      info.strides.back() = views[i].info.stride(axis);
    }
  }
  if (axes.empty()) {
    for (TensorView& view : collapsed) view.info.shape = view.info.strides = {1};
  }
  return collapsed;
}

MatrixView AsMatrices(const TensorView& view) {
  using enum contraction::Index;
  MatrixView matrices{view};
  const int last = view.info.rank() - 1;
  int64_t rows = 1;
  for (int axis = last; axis >= 0; --axis) {
    const int64_t size = view.info.dim(axis);
    if (axis < last) rows *= size;
    const bool is_row = rows <= kMostExtent || axis == last - 1;
    auto& digits = matrices.digits[axis == last ? kColumn : (is_row ? kRow : kBatch)];
    digits.insert(digits.begin(), {axis, size, view.info.stride(axis) == 0 ? 0 : 1});
  }
  return matrices.Simplified();
}

// For the columns from `first` up to, not including, `end`.
absl::StatusOr<Launch> WriteColumns(const std::string& name, const writer::Lowering& lowering,
                                    const Views& views, const Elementwise::Apply& apply,
                                    int64_t first, int64_t end, int width) {
  std::vector<MatrixView> matrices;
  for (TensorView view : views) {
    TESSERA_ASSIGN_OR_RETURN(view.info, view.info.Slice(-1, first, end));
    matrices.push_back(AsMatrices(view));
  }
  const auto step = [&](writer::KernelWriter& w, const Tile& /*sums*/, std::vector<Tile> inputs) {
    for (Tile& input : inputs) input = input.BroadcastTo(1, width);
    return apply(w, inputs);
  };
  const contraction::Epilogue epilogue{{{{matrices.begin(), matrices.end() - 1}, step}},
                                       matrices.back()};
  return WriteEpilogueKernel(name, lowering, std::nullopt, 0, DataType::kF32, epilogue, width);
}

absl::StatusOr<Recipe> Write(const Problem& problem, const Elementwise& e, const DeviceInfo& device,
                             const Variant& variant) {
  if (variant.family != kFamily) return InvalidArgument("the only family is ", kFamily);
  TESSERA_ASSIGN_OR_RETURN(const Schedule s, ParseParameters(variant, Schedule{}, Parameters()));
  if (!IsPowerOfTwo(s.width) || s.width < e.lanes) {
    return InvalidArgument("width is ", s.width, ", but must be a power of two, at least ",
                           e.lanes);
  }
  const TensorInfo& dst = problem.tensor("dst");
  Recipe recipe{.temporaries = e.tables};
  Views views = e.inputs;
  for (TensorView& view : views) {
    if (problem.Find(view.source) != nullptr) recipe.in_place_inputs.push_back(view.source);
    TESSERA_ASSIGN_OR_RETURN(view.info, view.info.BroadcastTo(dst.shape));
  }
  if (dst.elements() == 0) return Recipe{.in_place_inputs = recipe.in_place_inputs};
  views.push_back({"dst", dst});
  views = Collapsed(views, e.lanes > 1);

  const auto lowering = LoweringFor(device);
  const std::string& name = problem.op().name();
  const int64_t columns = views.back().info.dim(-1);
  const int64_t body = columns < kLongRow ? columns : columns / s.width * s.width;
  TESSERA_RETURN_IF_ERROR(
      Append(recipe, WriteColumns(name, *lowering, views, e.apply, 0, body, s.width)));
  if (body < columns) {
    TESSERA_RETURN_IF_ERROR(Append(
        recipe, WriteColumns(name + "_tail", *lowering, views, e.apply, body, columns, e.lanes)));
  }
  return recipe;
}

Variant WithWidth(int width) { return FormatParameters(kFamily, Schedule{width}, Parameters()); }

Choice Choose(const Problem& problem) {
  int size = 1;
  for (const auto& [slot, info] : problem.tensors()) size = std::max(size, SizeOf(info.dtype));
  return {WithWidth(16 / size), "Each work-item moves 16 bytes of the widest tensor."};
}

}  // namespace

Implementation ImplementAsElementwise(const std::function<Elementwise(const Problem&)>& describe) {
  return {.choose = [](const Problem& problem, const DeviceInfo&) { return Choose(problem); },
          .variants =
              [=](const Problem& problem, const DeviceInfo&) {
                std::vector<Variant> variants;
                for (int width = describe(problem).lanes; width <= kMostWidth; width *= 2) {
                  variants.push_back(WithWidth(width));
                }
                return variants;
              },
          .write =
              [=](const Problem& problem, const DeviceInfo& device, const Variant& variant) {
                return NamingVariant(problem, variant,
                                     Write(problem, describe(problem), device, variant));
              }};
}

}  // namespace tessera
