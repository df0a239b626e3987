#include "graph/compile/placement.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <set>
#include <utility>
#include <variant>

#include "cl/ops/registry.h"
#include "core/ops/expression.h"
#include "core/ops/movement.h"
#include "graph/ir/views.h"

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

// How many of its result's leading axes an operator can write in any order.
int FreeAxes(const Operator& op, int rank) {
  const std::string family = FamilyOf(op);
  if (family == "elementwise") return rank;
  return family == "attention" ? rank - 1 : 0;
}

bool EndsInCast(const Task& task) {
  const auto* expression = task.op.As<Expression>();
  if (expression == nullptr) return task.op.As<TypeCast>() != nullptr;
  TensorInfos infos;
  for (const auto& [slot, place] : task.tensors) infos[slot] = place.info;
  const Expression::Step last = expression->Parse(infos).value().back();
  return std::holds_alternative<TypeCast>(last.function) && last.type == DataType::kF16;
}

// A convolution reads each pixel many times, so it pays to bring the channels together first.
bool HasScatteredChannels(const TensorInfo& src) { return src.dim(-1) > 1 && src.stride(-1) != 1; }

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

// Axes, from the outermost in memory.
using Order = std::vector<int>;

Order RowMajor(int rank) {
  Order axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Order OrderOf(const TensorInfo& model) {
  Order axes = RowMajor(model.rank());
  // An axis of one element has the stride of the axis just outside it.
  std::ranges::stable_sort(axes, std::greater(), [&](int axis) {
    return std::pair(model.stride(axis), model.dim(axis) > 1);
  });
  return axes;
}

// `info` without gaps.
TensorInfo InOrder(Order axes, TensorInfo info) {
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
      if (node.inputs.contains("src")) src_readers_.emplace(node.inputs.at("src"), &node);
    }
    for (const Node& node : graph_.nodes()) {
      if (!PlaceAsViews(node)) PlaceAsTask(node);
    }
    for (const auto& [name, id] : graph_.outputs()) PlaceOutput(name, id);
    for (size_t i = 0; i < placement_.tasks.size(); ++i) CheckOverflows(i);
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

  void GatherChannels(ValueId id) {
    if (HasScatteredChannels(PlaceOf(id).info)) places_[id] = DenseCopy(graph_.value(id).name, id);
  }

  // Whether a value with these strides, or a view of it, would have to be copied for a reader.
  bool NeedsCopy(ValueId value, const TensorInfo& strides) const {
    std::vector<std::pair<ValueId, TensorInfo>> pending = {{value, strides}};
    while (!pending.empty()) {
      const auto [id, info] = pending.back();
      pending.pop_back();
      if (outputs_.contains(id) && !info.dense()) return true;
      for (auto [entry, end] = src_readers_.equal_range(id); entry != end; ++entry) {
        const Node& reader = *entry->second;
        if (IsConvolution(reader.op) && HasScatteredChannels(info)) return true;
        for (const auto& [slot, result] : reader.outputs) {
          const std::optional<TensorInfo> view =
              ViewOf(reader.op, info, slot, graph_.value(result).info);
          if (view) pending.emplace_back(result, *view);
          if (!view && reader.op.As<Reshape>() != nullptr) return true;
        }
      }
    }
    return false;
  }

  // In the order of the main input, unless another saves a copy.
  TensorInfo Arranged(const Node& node, const Places& inputs, ValueId id) const {
    const TensorInfo& info = graph_.value(id).info;
    if (!strided_ || outputs_.contains(id)) return info;
    const TensorInfo* main = KeepsMemoryOrder(node.op) ? MainInput(inputs, info.rank()) : nullptr;
    TensorInfo usual = main == nullptr ? info : InOrder(OrderOf(*main), info);
    const int free_axes = FreeAxes(node.op, info.rank());
    if (free_axes == 0 || !NeedsCopy(id, usual)) return usual;
    Order axes = RowMajor(info.rank());
    do {
      if (TensorInfo other = InOrder(axes, info); !NeedsCopy(id, other)) return other;
    } while (std::next_permutation(axes.begin(), axes.begin() + free_axes));
    return usual;
  }

  void PlaceAsTask(const Node& node) {
    if (strided_ && IsConvolution(node.op)) GatherChannels(node.inputs.at("src"));
    Places inputs;
    for (const auto& [slot, id] : node.inputs) inputs[slot] = PlaceOf(id);
    Task task = {node.name, node.op, inputs};
    for (const auto& [slot, id] : node.outputs) {
      task.tensors[slot] = places_[id] =
          NewPlace(graph_.value(id).name, Arranged(node, inputs, id));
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

  // An infinity that a later task reads could turn into any result. One that is only an output, or
  // that a cast makes, is the right value in f16.
  void CheckOverflows(size_t index) {
    Task& task = placement_.tasks[index];
    for (const Slot& slot : task.op.signature().slots) {
      const auto result = task.tensors.find(slot.name);
      if (slot.role != Slot::Role::kOutput || result == task.tensors.end()) continue;
      auto& [block, info] = result->second;
      info.checks_overflow = info.dtype == DataType::kF16 &&
                             placement_.blocks[block].last_task > index && !EndsInCast(task);
    }
  }

  const Graph& graph_;
  bool strided_;
  Placement placement_;
  std::map<ValueId, Place> places_;
  std::map<const HostTensor*, size_t> constants_;
  std::set<ValueId> outputs_;
  std::multimap<ValueId, const Node*> src_readers_;
};

}  // namespace

Placement PlaceValues(const Graph& graph, bool strided) { return Placer(graph, strided).Run(); }

}  // namespace tessera::graph
