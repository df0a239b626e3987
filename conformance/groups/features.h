// The features of a case: the facts about it on which a fault may depend.
//
//   FeaturesOf("gemm dtype=f16 a=4x8 b=8x6 b_storage=image2d variant=native:n0=4");
//   // The operator gemm; the settings dtype=f16, transpose_a=0 and so on; the sizes m=4, n=6 and
//   // k=8; the family native; the parameter n0=4; and traits such as "read an image".
//
// Operators share the names of their features, so that one rule can cover several.

#ifndef TESSERA_CONFORMANCE_GROUPS_FEATURES_H_
#define TESSERA_CONFORMANCE_GROUPS_FEATURES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace tessera::conformance {

struct Feature {
  // In the order in which a rule mentions them.
  enum class Kind {
    kOperator,
    kType,
    kTrait,    // Its name is a plural verb phrase, and its text a pattern for lines that have it.
    kDetail,   // The same, for a narrower trait, which is named only where a wider one will not do.
    kLack,     // The same, for one that seldom explains a fault, such as the lack of a bias.
    kFamily,   // A variant's family, or one of its dotted parts.
    kSetting,  // A word of the case's line, even where it has its default.
    kParameter,  // Of the variant.
    kDimension,
    kMeasure,  // Any other size, such as an image's width.
  };

  bool is_phrase() const { return kind >= Kind::kTrait && kind <= Kind::kLack; }

  Kind kind = Kind::kSetting;
  std::string name;
  std::string text;
  std::optional<int64_t> number;  // If the text is one.
};

// A line that names no known operator still gives its words.
std::vector<Feature> FeaturesOf(absl::string_view line);

// The `layout` that the line has or defaults to. Empty if its operator has none.
std::string LayoutOf(absl::string_view line);
// The kinds of image that the line names, joined by "+", or else "buffer".
std::string StorageOf(absl::string_view line);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GROUPS_FEATURES_H_
