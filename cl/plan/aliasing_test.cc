#include "cl/plan/aliasing.h"

#include <random>
#include <set>

#include "cl/runtime/testing.h"

namespace tessera {
namespace {

Footprint RandomFootprint(std::mt19937& random) {
  const auto below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
  Footprint footprint = {{nullptr, 4 * below(8)}, F32({below(5), 1 + below(3), 1 + below(3)})};
  footprint.info.dtype = std::array{DataType::kU8, DataType::kF16, DataType::kF32}[below(3)];
  footprint.info.strides = {below(30), below(12), below(4)};
  footprint.info.offset = below(10);
  return footprint;
}

std::set<int64_t> BytesOf(const Footprint& footprint) {
  const TensorInfo& info = footprint.info;
  std::set<int64_t> bytes;
  for (int64_t i = 0; i < info.elements(); ++i) {
    const int64_t element = info.offset + i / info.dim(2) / info.dim(1) * info.stride(0) +
                            i / info.dim(2) % info.dim(1) * info.stride(1) +
                            i % info.dim(2) * info.stride(2);
    for (int byte = 0; byte < SizeOf(info.dtype); ++byte) {
      bytes.insert(footprint.origin.byte + element * SizeOf(info.dtype) + byte);
    }
  }
  return bytes;
}

TEST(MayOverlap, AgreesWithListingEveryByte) {
  std::mt19937 random(1);
  int overlapping = 0;
  for (int round = 0; round < 3000; ++round) {
    const Footprint a = RandomFootprint(random);
    const Footprint b = RandomFootprint(random);
    std::set<int64_t> shared = BytesOf(b);
    BytesOf(a).merge(shared);  // Leaves behind the bytes that both have.
    ASSERT_EQ(MayOverlap(a, b), !shared.empty()) << round;
    overlapping += shared.empty() ? 0 : 1;
  }
  EXPECT_GT(overlapping, 500);
  EXPECT_LT(overlapping, 2500);
}

TEST(MayOverlap, DecidesHugeInterleavedViews) {
  const TensorInfo whole = F32({1 << 24, 1 << 24});
  const auto columns = [&](int64_t start, int64_t end, int64_t step) {
    return Footprint{.info = Must(whole.Slice(1, start, end, step))};
  };
  EXPECT_FALSE(MayOverlap(columns(0, 100, 1), columns(100, 1 << 24, 1)));
  EXPECT_TRUE(MayOverlap(columns(0, 101, 1), columns(100, 1 << 24, 1)));
  EXPECT_FALSE(MayOverlap(columns(0, 1 << 24, 2), columns(1, 1 << 24, 2)));
}

}  // namespace
}  // namespace tessera
