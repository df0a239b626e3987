#include <limits>

#include "graph/import/onnx/tests/node_examples.h"
#include "gtest/gtest.h"

namespace tessera::graph::onnx {
namespace {

using enum DataType;

TEST(CompactionTranslation, NonZero) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  Expect(
      {"NonZero", {}, {F({2, 3}, {0, 2, -0.0, nan, 0, -1})}, Of(kS64, {2, 3}, {0, 1, 1, 1, 0, 2})});
  Expect({"NonZero", {}, {Zeros({2, 2})}, Of(kS64, {2, 0}, {})});
  Expect({"NonZero", {}, {Zeros({2, 0, 1})}, Of(kS64, {3, 0}, {})});
  Expect({"NonZero", {}, {Of(kF64, {}, {1e-300})}, Of(kS64, {0, 1}, {})});
}

TEST(CompactionTranslation, Compress) {
  const HostTensor table = F({2, 3}, {1, 2, 3, 4, 5, 6});
  const HostTensor ends = Of(kBool, {3}, {1, 0, 1});
  Expect({"Compress", {}, {table, ends}, F({2}, {1, 3})});
  Expect({"Compress", {{"axis", -1}}, {table, ends}, F({2, 2}, {1, 3, 4, 6})});
  Expect({"Compress", {{"axis", 0}}, {table, ends}, F({1, 3}, {1, 2, 3})});
  Expect({"Compress", {{"axis", 1}}, {table, Of(kBool, {0}, {})}, Zeros({2, 0})});
  ExpectError(absl::StatusCode::kInvalidArgument, "axis 2",
              {"Compress", {{"axis", 2}}, {table, ends}, table});
}

// From numpy.unique.
TEST(CompactionTranslation, Unique) {
  const auto expect = [](const Attributes& attributes, const HostTensor& src,
                         const std::vector<HostTensor>& outputs) {
    for (size_t i = 0; i < outputs.size(); ++i)
      Expect({"Unique", attributes, {src}, outputs[i], 11, i});
  };
  const HostTensor numbers = F({2, 3}, {4, 1, 1, 3, 4, 4});
  expect({}, numbers,
         {F({3}, {1, 3, 4}), List({1, 3, 0}), List({2, 0, 0, 1, 2, 2}), List({2, 1, 3})});
  expect({{"sorted", 0}}, numbers,
         {F({3}, {4, 1, 3}), List({0, 1, 3}), List({0, 1, 1, 2, 0, 0}), List({3, 2, 1})});
  expect({{"axis", 1}}, Of(kS16, {3, 4}, {1, 1, -2, 1, 5, 5, 9, 5, 7, 6, 9, 7}),
         {Of(kS16, {3, 3}, {-2, 1, 1, 9, 5, 5, 9, 6, 7}), List({2, 1, 0}), List({2, 1, 0, 2}),
          List({1, 1, 2})});
  expect({{"axis", 0}}, Zeros({2, 0}), {Zeros({1, 0}), List({0}), List({0, 0}), List({2})});
  expect({}, Zeros({0}), {Zeros({0}), List({}), List({}), List({})});
  expect({}, Of(kF64, {}, {0.1}), {Of(kF64, {1}, {0.1}), List({0}), List({0}), List({1})});
  const double nan = std::numeric_limits<double>::quiet_NaN();
  Expect({"Unique", {}, {F({5}, {nan, 0, nan, -0.0, nan})}, List({2, 3}), 11, 3});
}

TEST(CompactionTranslation, NonMaxSuppression) {
  const HostTensor boxes = F({1, 3, 4}, {0, 0, 1, 1, 0, 0.1, 1, 1.1, 5, 5, 6, 6});
  const HostTensor scores =
      F({1, 2, 3}, {0.9, 0.8, 0.1, 0.2, 0.7, -std::numeric_limits<double>::infinity()});
  const HostTensor half = F({}, {0.5});
  Expect({"NonMaxSuppression",
          {},
          {boxes, scores, List({0x1p63}), half},
          Of(kS64, {4, 3}, {0, 0, 0, 0, 0, 2, 0, 1, 1, 0, 1, 2})});
  Expect({"NonMaxSuppression",
          {},
          {boxes, scores, List({2}), F({}, {1}), half},
          Of(kS64, {3, 3}, {0, 0, 0, 0, 0, 1, 0, 1, 1})});
  Expect({"NonMaxSuppression", {}, {boxes, scores}, Of(kS64, {0, 3}, {})});
  ExpectError(absl::StatusCode::kInvalidArgument, "iou_threshold",
              {"NonMaxSuppression", {}, {boxes, scores, List({2}), F({}, {2})}, half});
}

}  // namespace
}  // namespace tessera::graph::onnx
