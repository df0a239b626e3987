#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "conformance/suites/families.h"

namespace tessera::conformance {
namespace {

// The lists' lengths have no common factors, or are cycled at different rates, so that a long run
// of groups meets every pair of values.
constexpr int64_t kBlockRows[] = {4, 1, 3, 8, 2, 16, 5};
constexpr int64_t kBlockDepths[] = {4, 3, 16, 1, 8, 2};
constexpr int64_t kBlocksPerRow[] = {2, 1, 3, 16, 4};
constexpr const char* kTypes[] = {"f32", "f16", "s8", "bf16", "u8"};
constexpr Placement kPlacements[] = {Placement::kAligned, Placement::kUnaligned,
                                     Placement::kAligned, Placement::kScattered};

template <typename T, size_t kSize>
T Cycle(const T (&values)[kSize], size_t turn) {
  return values[turn % kSize];
}

void AddPackCases(bool lhs, SuiteBuilder& suite) {
  const size_t groups = suite.full() ? 84 : std::size(kBlockRows);
  for (size_t i = 0; i < groups; ++i) {
    const int64_t rows = Cycle(kBlockRows, i);
    const int64_t depth = Cycle(kBlockDepths, i);
    const int64_t blocks = Cycle(kBlocksPerRow, i);
    const std::string words =
        absl::StrCat(lhs ? "pack_lhs m0=" : "pack_rhs n0=", rows, " k0=", depth,
                     lhs ? " v0=" : " h0=", blocks, " interleave=", (i + i / 6) % 2,
                     " transpose=", (i / 2 + i / 12) % 2, " dtype=", Cycle(kTypes, i + i / 5));
    const auto line = [&](absl::string_view batch, int64_t r, int64_t k) {
      return absl::StrCat(words, " src=", batch, lhs ? r : k, "x", lhs ? k : r);
    };
    const std::vector<Variant> variants = suite.VariantsFor(line("", 1024, 1024));
    CaseOptions options = {.placement = Cycle(kPlacements, i + i / 4)};
    if (!variants.empty()) options.variant = variants[i % variants.size()];
    for (const int64_t r : {int64_t{1}, rows * blocks - 1, rows * blocks, 2 * rows * blocks + 1}) {
      for (const int64_t k : {depth - 1, depth, 3 * depth + 1}) suite.Add(line("", r, k), options);
    }
    suite.Add(line("2x3x", 37, 53), options);
  }
}

}  // namespace

void AddPackLhsCases(SuiteBuilder& suite) { AddPackCases(/*lhs=*/true, suite); }

void AddPackRhsCases(SuiteBuilder& suite) {
  AddPackCases(/*lhs=*/false, suite);
  suite.Add("pack_rhs dtype=f32 src=19x23 n0=4 k0=4 h0=2 transpose=1 dst_storage=image2d");
  suite.Add("pack_rhs dtype=f16 src=2x19x23 n0=8 k0=2 h0=2 interleave=1 dst_storage=image2d");
}

}  // namespace tessera::conformance
