#include "graph/import/onnx/import_context.h"

#include <utility>

#include "core/status.h"
#include "core/text.h"
#include "graph/ir/eval/evaluate.h"
#include "graph/ir/eval/host_evaluator.h"

namespace tessera::graph::onnx {
namespace {

// Large enough for an attention mask, which models sum to get a sequence's length.
constexpr int64_t kMostHostElements = int64_t{1} << 20;

}  // namespace

ImportContext::ImportContext(int64_t opset, const std::set<std::string>& static_values,
                             const Evaluator& fallback)
    : opset_(opset),
      static_values_(static_values),
      evaluator_(HostEvaluator(kMostHostElements, fallback)) {}

absl::StatusOr<ValueId> ImportContext::Find(const std::string& name) const {
  const auto found = values_.find(name);
  if (found == values_.end())
    return InvalidArgument("the value ", Quote(name), " is never defined");
  return found->second;
}

absl::StatusOr<std::shared_ptr<const HostTensor>> ImportContext::StaticData(
    const std::string& name) {
  TESSERA_ASSIGN_OR_RETURN(ValueId id, Find(name));
  if (!graph_.value(id).constant) {
    TESSERA_ASSIGN_OR_RETURN(HostTensor data, Evaluate(graph_, id, evaluator_));
    id = graph_.AddConstant(name, std::make_shared<const HostTensor>(std::move(data)));
    Define(name, id);
  }
  return graph_.value(id).constant;
}

}  // namespace tessera::graph::onnx
