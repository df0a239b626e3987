// A sequence of tensors during a run.

#ifndef TESSERA_GRAPH_FLOW_TENSOR_LIST_H_
#define TESSERA_GRAPH_FLOW_TENSOR_LIST_H_

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "graph/flow/segment.h"

namespace tessera::graph::flow {

// Immutable. Sequences share a store, of which each is a prefix, so appending copies nothing.
class TensorList {
 public:
  std::span<const RunValue> elements() const { return {store_->data(), size_}; }

  TensorList Inserted(size_t position, const RunValue& value) const {
    TensorList result = position == store_->size() ? *this : Copy();
    result.store_->insert(result.store_->begin() + static_cast<ptrdiff_t>(position), value);
    ++result.size_;
    return result;
  }
  TensorList Erased(size_t position) const {
    TensorList result = Copy();
    result.store_->erase(result.store_->begin() + static_cast<ptrdiff_t>(position));
    --result.size_;
    return result;
  }

 private:
  TensorList Copy() const {
    TensorList copy;
    copy.store_->assign(elements().begin(), elements().end());
    copy.size_ = size_;
    return copy;
  }

  std::shared_ptr<std::vector<RunValue>> store_ = std::make_shared<std::vector<RunValue>>();
  size_t size_ = 0;
};

}  // namespace tessera::graph::flow

#endif  // TESSERA_GRAPH_FLOW_TENSOR_LIST_H_
