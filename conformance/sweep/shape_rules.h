// Each operator's named dimensions, and how the shapes of its inputs follow from them. For gemm,
// a is "batch,m,k", or "batch,k,m" with transpose_a. The rules are used both ways: to write shapes
// from names, and to read names from shapes.

#ifndef TESSERA_CONFORMANCE_SWEEP_SHAPE_RULES_H_
#define TESSERA_CONFORMANCE_SWEEP_SHAPE_RULES_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "conformance/sweep/arithmetic.h"
#include "core/ops/operator.h"

namespace tessera::conformance {

// A pattern may use this name for the output's shape.
inline constexpr char kOutputShape[] = "dst";

class ShapeRules {
 public:
  struct Dimension {
    std::string name;
    absl::string_view fallback;  // The value that it has if nothing gives one. Empty for none.
    bool is_shape = false;       // It stands for any number of axes.
  };

  // The rules under the operator's present attributes. An operator may have none.
  explicit ShapeRules(Operator op);

  const std::vector<Dimension>& dimensions() const { return dimensions_; }
  const Names& attributes() const { return attributes_; }  // The integers among them.
  // The slot's possible patterns, the most specific first.
  std::vector<absl::string_view> PatternsOf(absl::string_view slot) const;

  // `names` must include the attributes. NotFound if it lacks a dimension.
  static absl::StatusOr<Dims> Write(absl::string_view pattern, const Names& names);
  // Adds what the slot's shape says to `names`, and returns the pattern that it fits, if any.
  std::optional<absl::string_view> Read(absl::string_view slot, const Dims& shape,
                                        Names& names) const;

 private:
  bool Bind(absl::string_view pattern, Dims shape, Names& names) const;

  std::vector<Dimension> dimensions_;
  Names attributes_;
  std::vector<std::pair<absl::string_view, absl::string_view>> patterns_;  // By slot.
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SWEEP_SHAPE_RULES_H_
