#include "graph/placement.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "cl/ops/registry.h"
#include "core/ops/movement.h"
#include "graph/views.h"

namespace tessera::graph {
namespace {

// The kernels of these families walk their tensors in the order of the strides.
bool KeepsMemoryOrder(const Operator& op) {
  if (op.As<Reshape>() != nullptr) return false;
  const std::string family = FamilyOf(op);
  return family == "elementwise" || family == "movement" || family == "normalization" ||
         family == "pooling";
}

bool IsConvolution(const Operator& op) {
  const std::string family = FamilyOf(op);
  return family == "convolution" || family == "conv3d";
}

// The largest input of this rank that is no broadcast. Of equals, one that has left row-major
// order.
const TensorInfo* MainInput(const Places& inputs, int rank) {
  const auto weight = [](const TensorInfo& info) {
    return std::pair(info.elements(), !info.dense());
  };
  const TensorInfo* main = nullptr;
  for (const auto& [slot, place] : inputs) {
    if (place.info.rank() != rank || place.info.overlaps_itself()) continue;
    if (main == nullptr || weight(place.info) > weight(*main)) main = &place.info;
  }
  return main;
}

// `info` without gaps, and with its axes in the memory order of `model`'s.
TensorInfo InOrderOf(const TensorInfo& model, TensorInfo info) {
  std::vector<int> axes(info.rank());
  std::iota(axes.begin(), axes.end(), 0);
  // An axis of one element has the stride of the axis just outside it.
  std::ranges::stable_sort(axes, std::greater(), [&](int axis) {
    return std::pair(model.stride(axis), model.dim(axis) > 1);
  });
  int64_t stride = 1;
  std::ranges::reverse(axes);
  for (const int axis : axes) {
    info.strides[axis] = stride;
    stride *= std::max<int64_t>(info.dim(axis), 1);
  }
  return info;
}

class Placer {
 public:
  Placer(const Graph& graph, bool strided) : graph_(graph), strided_(strided) {}

  Placement Run() && {
    for (const auto& [name, id] : graph_.inputs()) {
      placement_.inputs[name] = places_[id] =
          NewPlace(name, graph_.value(id).info, Block::Kind::kPort);
    }
    for (const auto& [name, id] : graph_.outputs()) outputs_.insert(id);
    for (const Node& node : graph_.nodes()) {
      if (!PlaceAsViews(node)) PlaceAsTask(node);
    }
    for (const auto& [name, id] : graph_.outputs()) PlaceOutput(name, id);
    return std::move(placement_);
  }

 private:
  Place NewPlace(const std::string& name, const TensorInfo& info,
                 Block::Kind kind = Block::Kind::kActivation) {
    placement_.blocks.push_back({.name = name,
                                 .kind = kind,
                                 .bytes = info.span_bytes(),
                                 .first_task = placement_.tasks.size()});
    return {placement_.blocks.size() - 1, info};
  }

  // Constants get their memory when they are first read. Those with the same data share it.
  Place PlaceOf(ValueId id) {
    if (places_.contains(id)) return places_.at(id);
    const Value& value = graph_.value(id);
    const auto [known, is_new] =
        constants_.try_emplace(value.constant.get(), placement_.blocks.size());
    if (is_new) {
      NewPlace(value.name, value.info, Block::Kind::kConstant);
      placement_.blocks.back().data = value.constant;
    }
    Place place = {known->second, value.info};
    place.info.constant = true;
    return place;
  }

  void AddTask(Task task) {
    for (const auto& [slot, place] : task.tensors)
      placement_.blocks[place.block].last_task = placement_.tasks.size();
    placement_.tasks.push_back(std::move(task));
  }

  Place DenseCopy(const std::string& name, ValueId id) {
    const Place src = PlaceOf(id);
    Place dst = NewPlace(name, graph_.value(id).info);
    AddTask({name, Reshape{dst.info.shape}, {{"src", src}, {"dst", dst}}});
    return dst;
  }

  bool PlaceAsViews(const Node& node) {
    if (!node.inputs.contains("src") || (!strided_ && node.op.As<Relabel>() == nullptr))
      return false;
    const Place src = PlaceOf(node.inputs.at("src"));
    std::map<ValueId, Place> views;
    for (const auto& [slot, id] : node.outputs) {
      const std::optional<TensorInfo> view = ViewOf(node.op, src.info, slot, graph_.value(id).info);
      if (!view) return false;
      views[id] = {src.block, *view};
    }
    places_.merge(views);
    return true;
  }

  // A convolution reads each pixel many times, so it pays to bring the channels together first.
  void GatherChannels(ValueId id) {
    const TensorInfo info = PlaceOf(id).info;
    if (info.dim(-1) > 1 && info.stride(-1) != 1)
      places_[id] = DenseCopy(graph_.value(id).name, id);
  }

  void PlaceAsTask(const Node& node) {
    if (strided_ && IsConvolution(node.op)) GatherChannels(node.inputs.at("src"));
    Places inputs;
    for (const auto& [slot, id] : node.inputs) inputs[slot] = PlaceOf(id);
    Task task = {node.name, node.op, inputs};
    for (const auto& [slot, id] : node.outputs) {
      const Value& value = graph_.value(id);
      const bool inherits = strided_ && !outputs_.contains(id) && KeepsMemoryOrder(node.op);
      const TensorInfo* main = inherits ? MainInput(inputs, value.info.rank()) : nullptr;
      task.tensors[slot] = places_[id] =
          NewPlace(value.name, main == nullptr ? value.info : InOrderOf(*main, value.info));
    }
    AddTask(std::move(task));
  }

  void PlaceOutput(const std::string& name, ValueId id) {
    const TensorInfo& info = graph_.value(id).info;
    const Place place = PlaceOf(id);
    const Block& block = placement_.blocks[place.block];
    const bool is_whole_block = block.kind == Block::Kind::kActivation && place.info.dense() &&
                                block.bytes == info.span_bytes();
    const size_t own = is_whole_block ? place.block : DenseCopy(name, id).block;
    placement_.blocks[own].kind = Block::Kind::kPort;
    placement_.outputs[name] = {own, info};
  }

  const Graph& graph_;
  bool strided_;
  Placement placement_;
  std::map<ValueId, Place> places_;
  std::map<const HostTensor*, size_t> constants_;
  std::set<ValueId> outputs_;
};

}  // namespace

Placement PlaceValues(const Graph& graph, bool strided) { return Placer(graph, strided).Run(); }

}  // namespace tessera::graph
