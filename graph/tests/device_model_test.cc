// A model on device tensors: the caller's memory, aliasing, threads, and loading from bytes.

#include <span>
#include <string>
#include <thread>
#include <vector>

#include "cl/runtime/testing.h"
#include "gmock/gmock.h"
#include "graph/import/onnx/reader/model.h"
#include "graph/model/model.h"
#include "gtest/gtest.h"

namespace tessera::graph {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

Model FromBytes(const onnx::Model& source, const ModelOptions& options = {}) {
  const std::string bytes = Must(onnx::SerializeModel(source));
  return Must(Model::LoadBytes(TestContext(), std::as_bytes(std::span(bytes)), options));
}

// next = state + x, and transposed = transpose(state), which no kernel can compute in place.
Model Accumulator(const ModelOptions& options = {}) {
  return FromBytes({.opset = 17,
                    .inputs = {{"state"}, {"x"}},
                    .outputs = {{"next"}, {"transposed"}},
                    .nodes = {{"", "Add", {"state", "x"}, {"next"}},
                              {"", "Transpose", {"state"}, {"transposed"}}}},
                   options);
}

Tensor Square(float first) { return IotaTensor(TestContext(), {2, 2}, first); }

TEST(ModelOnDevice, LeavesEarlierOutputsAsTheyWere) {
  Model model = Accumulator();
  const Tensor x = Square(10);
  const Tensors first = Must(model.RunOnDevice({{"state", Square(1)}, {"x", x}}));
  const Tensors second = Must(model.RunOnDevice({{"state", first.at("next")}, {"x", x}}));
  EXPECT_THAT(ValuesOf(second.at("next")), ElementsAre(21, 24, 27, 30));
  EXPECT_THAT(ValuesOf(first.at("next")), ElementsAre(11, 13, 15, 17));
  EXPECT_THAT(ValuesOf(first.at("transposed")), ElementsAre(1, 3, 2, 4));
}

TEST(ModelOnDevice, AnOutputMayBeAnyInput) {
  Model model = Accumulator();
  for (const char* input : {"state", "x"}) {
    for (const char* output : {"next", "transposed"}) {
      SCOPED_TRACE(std::string(output) + " over " + input);
      const Tensors inputs = {{"state", Square(1)}, {"x", Square(10)}};
      const Tensors outputs = Must(model.RunOnDevice(inputs, {{output, inputs.at(input)}}));
      EXPECT_EQ(outputs.at(output).memory(), inputs.at(input).memory());
      EXPECT_THAT(ValuesOf(outputs.at("next")), ElementsAre(11, 13, 15, 17));
      EXPECT_THAT(ValuesOf(outputs.at("transposed")), ElementsAre(1, 3, 2, 4));
    }
  }
}

TEST(ModelOnDevice, TakesStridedViewsAndWritesNothingBetweenTheirElements) {
  Model model = Accumulator();
  const Tensor wide = IotaTensor(TestContext(), {2, 4});
  Must(model.RunOnDevice({{"state", SliceOf(wide, 1, 0, 4, 2)}, {"x", Square(10)}},
                         {{"next", SliceOf(wide, 1, 1, 4, 2)}}));
  EXPECT_THAT(ValuesOf(wide), ElementsAre(1, 11, 3, 14, 5, 17, 7, 20));
}

TEST(ModelOnDevice, NamesAnOutputThatDoesNotFit) {
  Model model = Accumulator();
  const Tensors inputs = {{"state", Square(1)}, {"x", Square(10)}};
  const Tensor both = Square(0);
  ExpectInvalid(model.RunOnDevice(inputs, {{"next", IotaTensor(TestContext(), {4})}}),
                "the output 'next' is f32 2x2, but the tensor for it is f32 4");
  ExpectInvalid(model.RunOnDevice(inputs, {{"last", both}}), "unknown output 'last'");
  ExpectInvalid(model.RunOnDevice(inputs, {{"next", both}, {"transposed", both}}), "'transposed'");
  const Context other = Must(Context::Create());
  ExpectInvalid(model.RunOnDevice({{"state", IotaTensor(other, {2, 2})}, {"x", both}}),
                "another context");
  ExpectInvalid(model.RunOnDevice(inputs, {}, {.context = other}), "another context");
}

TEST(ModelOnDevice, ThreadsFeedBackTheirOwnStateAtChangingShapes) {
  const Model model = Accumulator({.cached_executables = 2});
  std::vector<std::jthread> threads;
  for (const float step : {1, 2, 3}) {
    threads.emplace_back([copy = model, step]() mutable {
      const Context queue = Must(TestContext().WithNewQueue());
      for (const int64_t rows : {2, 6, 10, 2}) {
        const Tensor x = Must(Tensor::Copy(queue, std::vector(rows * 2, step), {rows, 2}));
        Tensor state = x;
        for (int i = 0; i < 9; ++i)
          state = Must(copy.RunOnDevice({{"state", state}, {"x", x}}, {}, {.context = queue}))
                      .at("next");
        EXPECT_THAT(ValuesOf(state), Each(10 * step));
      }
    });
  }
}

TEST(ModelOnDevice, TellsOfItsProgressAndHeedsACancellation) {
  std::vector<CompileProgress> reports;
  Model model = Accumulator(
      {.compile = {.progress = [&](const CompileProgress& now) { reports.push_back(now); }}});
  const Tensors inputs = {{"state", Square(1)}, {"x", Square(10)}};
  ExpectError(model.RunOnDevice(inputs, {}, {.cancelled = [] { return true; }}).status(),
              absl::StatusCode::kCancelled, "cancelled");
  Must(model.RunOnDevice(inputs));
  ASSERT_FALSE(reports.empty());
  EXPECT_EQ(reports.front().done, 0);
  EXPECT_EQ(reports.back().done, 2);
  EXPECT_EQ(reports.back().total, 2);
}

}  // namespace
}  // namespace tessera::graph
