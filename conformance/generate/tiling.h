// Where a variant cuts a problem's dimension into tiles, which is where its bugs gather:
//
//   const Role role = RoleOf("m", problem, with_more_rows);  // Role::kRows
//   TileSide(variant, role);                                 // 128, for "local:m=128,..."
//   EdgesOf(variant, role);                                  // That, the work-group's and the
//   band's.

#ifndef TESSERA_CONFORMANCE_GENERATE_TILING_H_
#define TESSERA_CONFORMANCE_GENERATE_TILING_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "core/ops/problem.h"
#include "core/ops/variant.h"

namespace tessera::conformance {

// Long enough for a sum's loop to run many rounds, and for a loss of precision to show.
inline constexpr int64_t kLongSum = 300;

enum class Role {
  kOuter,  // No kernel tiles it, so a few values do.
  kOther,  // Of a problem that is no product.
  // It is part of a product's m, n or k, or of its batch.
  kRows,
  kColumns,
  kDepth,
  kBatch,
};

// Of the dimension by which `longer` differs from `problem`.
Role RoleOf(absl::string_view name, const Problem& problem, const Problem& longer);

// A product's m, times its batch.
int64_t RowsOf(const Problem& product);

int64_t TileSide(const Variant& variant, Role role);

// The extents at which the variant's work passes to another vector, work-item, step or group.
Dims EdgesOf(const Variant& variant, Role role);

// How many elements, in all tensors together, let a case span a few of the variant's tiles.
int64_t ElementBudgetFor(const Variant& variant);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_TILING_H_
