#include <cstdint>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "conformance/suites/families.h"

namespace tessera::conformance {
namespace {

// The lists' lengths have no common factors, or are cycled at different rates, so that a long run
// of configs meets every pair of values.
constexpr int64_t kBlockRows[] = {4, 1, 3, 8, 2, 16, 5};
constexpr int64_t kBlockDepths[] = {4, 3, 16, 1, 8, 2};
constexpr int64_t kBlocksPerRow[] = {2, 1, 3, 16, 4};
constexpr DataType kTypes[] = {DataType::kF32, DataType::kF16, DataType::kS8, DataType::kBF16,
                               DataType::kU8};

template <typename T, size_t kSize>
T Cycle(const T (&values)[kSize], size_t turn) {
  return values[turn % kSize];
}

void AddPackCases(bool lhs, SuiteBuilder& suite) {
  // The two operators share a kernel, so they take different turns.
  const size_t configs = suite.full() ? 42 : 5;
  for (size_t i = lhs ? 0 : configs; i < (lhs ? 1 : 2) * configs; ++i) {
    const int64_t rows = Cycle(kBlockRows, i);
    const int64_t depth = Cycle(kBlockDepths, i);
    const int64_t blocks = Cycle(kBlocksPerRow, i);
    const DataType type = Cycle(kTypes, i + i / 10);
    const AlignmentClass alignment = Cycle(kAlignmentClasses, i + i / 4);
    const std::string words =
        absl::StrCat(lhs ? "pack_lhs m0=" : "pack_rhs n0=", rows, " k0=", depth,
                     lhs ? " v0=" : " h0=", blocks, " interleave=", (i + i / 6) % 2,
                     " transpose=", (i / 2 + i / 12) % 2, " dtype=", NameOf(type));
    const auto line = [&](int64_t r, int64_t k) {
      return absl::StrCat(words, " src=", i % 3 == 0 ? "2x3x" : "", lhs ? r : k, "x", lhs ? k : r);
    };
    const CaseOptions options = {PlacementOf(alignment),
                                 suite.ChoiceFor(line(64, 64), suite.device())};
    const ExtentSequence rs = ExtentSequence::Of(alignment, rows, SizeOf(type));
    const ExtentSequence ks = ExtentSequence::Of(alignment, depth, SizeOf(type));
    const int64_t band = rows * blocks;
    for (const int64_t r : std::set{rs.Below(band), rs.AtLeast(band), rs.Above(2 * band)}) {
      for (const int64_t k : std::set{ks.Below(depth), ks.AtLeast(depth), ks.Above(3 * depth)}) {
        suite.Add(line(r, k), options);
      }
    }
    suite.Add(line(0, depth), options);
    if (alignment == AlignmentClass::kRagged) suite.Add(line(1, 1), options);
  }
  const char* op = lhs ? "pack_lhs" : "pack_rhs";
  suite.Add(absl::StrCat(op, " dtype=f16 src=2x37x53"), {Placement::kScattered});
}

}  // namespace

void AddCases(const PackLhs& /*op*/, SuiteBuilder& suite) { AddPackCases(/*lhs=*/true, suite); }

void AddCases(const PackRhs& /*op*/, SuiteBuilder& suite) {
  AddPackCases(/*lhs=*/false, suite);
  suite.Add("pack_rhs dtype=f32 src=19x23 n0=4 k0=4 h0=2 transpose=1 src_storage=image2d");
}

}  // namespace tessera::conformance
