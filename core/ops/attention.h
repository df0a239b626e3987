// Scaled dot-product attention.

#ifndef TESSERA_CORE_OPS_ATTENTION_H_
#define TESSERA_CORE_OPS_ATTENTION_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/ops/operator.h"
#include "core/tensor_info.h"

namespace tessera {

// "attention": dst = softmax(scale * query * transpose(key) + mask) * value.
//   query  [batch, heads, queries, depth]
//   key    [batch, key_heads, keys, depth], where each key head serves a run of heads
//   value  [batch, key_heads, keys, value_depth]
//   mask   optional; broadcasts to [batch, heads, queries, keys]. Floats are added, and bools say
//          which keys count.
//   dst    [batch, heads, queries, value_depth]
// A query that sees no key gives zeros. Sums are f32, and the weights may be rounded to value's
// type.
struct Attention {
  static constexpr int64_t kMaxDepth = 512;

  static const Signature& signature();
  void Visit(AttributeVisitor& visitor);
  absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) const;

  float scale = 0;      // 0 for 1 / sqrt(depth). Otherwise positive.
  bool causal = false;  // Query i sees the keys up to i + past.
  int64_t past = 0;
};

}  // namespace tessera

#endif  // TESSERA_CORE_OPS_ATTENTION_H_
