#include "graph/model/specializations.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "core/status.h"
#include "graph/compile/device_evaluator.h"
#include "graph/ir/fingerprint.h"
#include "graph/passes/passes.h"

namespace tessera::graph {

absl::StatusOr<Graph> Specializations::Import(const Segment& segment, const RunValues& inputs,
                                              const Evaluator& evaluator) const {
  TensorInfos infos;
  HostTensors static_data;
  for (const auto& [name, value] : inputs) {
    infos.emplace(name, TensorInfo(value.info().dtype, value.info().shape));
    if (!segment.static_inputs.contains(name)) continue;
    // The graph keeps it, and the caller's tensor may only borrow its elements.
    HostTensor& copy = static_data[name] = HostTensor(value.info().dtype, value.info().shape);
    std::ranges::copy(value.host->bytes(), copy.bytes().begin());
  }
  TESSERA_ASSIGN_OR_RETURN(Graph graph, segment.import(infos, static_data, evaluator));
  return RelaxEarlyCasts(std::move(graph), &compiler_->constants);
}

absl::StatusOr<std::shared_ptr<Specializations::Entry>> Specializations::Get(
    const Segment& segment, const RunValues& inputs) {
  Fingerprint key;
  key.Add(&segment);
  for (const auto& [name, value] : inputs) {
    key.Add(name).Add(value.info().dtype).Add(value.info().shape);
    if (segment.static_inputs.contains(name)) key.Add(value.host->bytes());
  }
  const auto make = [&]() -> absl::StatusOr<Entry> {
    TESSERA_ASSIGN_OR_RETURN(Graph graph,
                             Import(segment, inputs, DeviceEvaluator(compiler_->device.context())));
    TESSERA_ASSIGN_OR_RETURN(auto made, Specialization::Create(compiler_, std::move(graph)));
    return Entry{std::move(made)};
  };
  // The oldest goes only afterwards, so the weights and plans that the two share stay.
  TESSERA_ASSIGN_OR_RETURN(std::shared_ptr<Entry> entry, entries_.Get(key.bytes(), make));
  Entries dropped;  // Destroyed without the lock.
  const std::lock_guard lock(mutex_);
  Entries& recent = recent_[&segment];
  if (const auto found = std::ranges::find(recent, entry); found != recent.end()) {
    recent.splice(recent.begin(), recent, found);
  } else {
    recent.push_front(entry);
  }
  if (std::ssize(recent) > capacity_) {
    dropped.splice(dropped.end(), recent, std::prev(recent.end()));
    Spare(dropped.front()->specialization->OwnWeights());
  }
  return entry;
}

// A decoder's steps push its prompt's shape out, but the next prompt needs the weights that only a
// prompt reads. Few are kept, as a constant that follows from one shape is of no further use.
void Specializations::Spare(Weights weights) {
  constexpr int64_t kLeastBytes = 256 << 10;
  constexpr size_t kMostShapes = 2;
  int64_t bytes = 0;
  for (const auto& weight : weights) bytes += weight->tensor.info().span_bytes();
  if (bytes < kLeastBytes) return;
  spared_.push_front(std::move(weights));
  if (spared_.size() > kMostShapes) spared_.pop_back();
}

}  // namespace tessera::graph
