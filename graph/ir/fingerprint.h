// A key for a cache in memory: bytes that are equal exactly when all that was added is.

#ifndef TESSERA_GRAPH_IR_FINGERPRINT_H_
#define TESSERA_GRAPH_IR_FINGERPRINT_H_

#include <ranges>
#include <string>
#include <type_traits>
#include <utility>

#include "core/ops/operator.h"
#include "core/tensor_info.h"

namespace tessera::graph {

class Fingerprint {
 public:
  // A number, an enumerator or an address.
  template <typename T>
    requires std::is_scalar_v<T>
  Fingerprint& Add(T value) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): an address counts as itself.
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));
    return *this;
  }
  // Text, bytes or a list of numbers.
  template <std::ranges::contiguous_range Range>
    requires std::is_scalar_v<std::ranges::range_value_t<Range>>
  Fingerprint& Add(const Range& values) {
    Add(std::size(values));
    bytes_.append(reinterpret_cast<const char*>(std::data(values)),
                  std::size(values) * sizeof(*std::data(values)));
    return *this;
  }
  Fingerprint& Add(const TensorInfo& info);
  Fingerprint& Add(Operator op);
  void Clear() { bytes_.clear(); }

  const std::string& bytes() const& { return bytes_; }
  std::string bytes() && { return std::move(bytes_); }

 private:
  std::string bytes_;
};

}  // namespace tessera::graph

#endif  // TESSERA_GRAPH_IR_FINGERPRINT_H_
