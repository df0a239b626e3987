#include "cl/runtime/kernel.h"

#include "cl/runtime/testing.h"

namespace tessera {
namespace {

using ::testing::ElementsAre;

KernelArguments Over(const Tensor& x, const Tensor& y) {
  return {.tensors = {{"x", x}, {"y", y}},
          .window = Window::Of({y.info().dim(1), y.info().dim(0)})};
}

Kernel Bound(const Context& context, const KernelArguments& arguments) {
  Kernel kernel = Must(Kernel::Create(context, AffineSource()));
  Must(kernel.Bind(arguments));
  return kernel;
}

TEST(Kernel, BindsViewsScalarsAndWindowsByName) {
  const Tensor x = IotaTensor(TestContext(), {2, 5});
  const Tensor y = Must(Tensor::Copy(TestContext(), std::vector<float>(8), {2, 4}));
  KernelArguments arguments = Over(SliceOf(x, 1, 1, 5), y);
  arguments.scalars = {{"shift", int64_t{-1}}, {"factor", int64_t{10}}};
  arguments.window = Window({{1, 4, 2}, {0, 2, 1}});
  Must(Bound(TestContext(), arguments).Enqueue());
  EXPECT_THAT(ValuesOf(y), ElementsAre(0, 29, 0, 49, 0, 79, 0, 99));
}

// A device without non-uniform work-groups refuses a global size that the local size does not
// divide.
TEST(Kernel, AnyHintGivesWholeWorkGroupsWithinTheLimit) {
  using Hint = std::optional<std::array<int, 3>>;
  for (const Hint& hint : {Hint(), Hint({4, 3, 1}), Hint({1 << 20, 1 << 20, 7})}) {
    const Tensor x = IotaTensor(TestContext(), {7, 13});
    KernelArguments arguments = Over(x, x);
    arguments.scalars = {{"factor", 1.0}, {"shift", 5.0}};
    arguments.local_size_hint = hint;
    const Kernel kernel = Bound(TestContext(), arguments);
    const NdRange& range = kernel.range();
    for (int i = 0; i < 3; ++i) EXPECT_EQ(range.global[i] % range.local[i], 0);
    EXPECT_LE(range.local[0] * range.local[1] * range.local[2], kernel.max_work_group_size());
    Must(kernel.Enqueue());
    EXPECT_EQ(ValuesOf(x), Iota(91, 6));
  }
}

TEST(Kernel, ARequiredLocalSizeIsHonouredOrRefused) {
  KernelSource source = AffineSource();
  source.required_local_size = {2, 4, 1};
  Kernel kernel = Must(Kernel::Create(TestContext(), source));
  const Tensor x = IotaTensor(TestContext(), {3, 3});
  KernelArguments arguments = Over(x, x);
  arguments.local_size_hint = {8, 1, 1};
  Must(kernel.Bind(arguments));
  EXPECT_THAT(kernel.range().local, ElementsAre(2, 4, 1));
  source.required_local_size = {TestContext().info().max_work_group_size, 2, 1};
  ExpectUnimplemented(Kernel::Create(TestContext(), source), "work-group size");
}

TEST(Kernel, ConfigurationIdFollowsProgramAndGeometryOnly) {
  const auto id = [](const Dims& shape) {
    const Tensor x = IotaTensor(TestContext(), shape);
    KernelArguments arguments = Over(x, x);
    arguments.local_size_hint = {4, 2, 1};
    return Bound(TestContext(), arguments).configuration_id();
  };
  EXPECT_THAT(id({3, 5}), testing::MatchesRegex("affine_[0-9a-f]{12}_g8x4x1_l4x2x1"));
  EXPECT_EQ(id({3, 5}), id({3, 5}));
  EXPECT_NE(id({3, 5}), id({5, 5}));
}

TEST(Kernel, RefusesBadArgumentsAndThenWillNotLaunch) {
  const Tensor x = IotaTensor(TestContext(), {2, 2});
  Kernel kernel = Bound(TestContext(), Over(x, x));
  ExpectInvalid(kernel.Bind({.tensors = {{"x", x}}}), "argument y: no tensor");
  ExpectInvalid(kernel.Enqueue(), "not bound");
  ExpectInvalid(kernel.Bind(Over(Must(x.View(Must(x.info().Permute({1, 0})))), x)), "stride");
  ExpectInvalid(kernel.Bind(Over(Must(x.View({DataType::kS32, {2, 2}})), x)), "type is s32");
  ExpectInvalid(kernel.Bind(Over(IotaTensor(Must(Context::Create()), {2, 2}), x)), "another");
  const std::vector<float> constant(4);
  ExpectInvalid(kernel.Bind(Over(x, Must(Tensor::WrapHost(TestContext(), constant, {2, 2})))),
                "read-only");
  KernelArguments arguments = Over(x, x);
  arguments.scalars = {{"shift", int64_t{128}}};
  ExpectInvalid(kernel.Bind(arguments), "128 does not fit s8");
  arguments.scalars = {{"shift", 0.5}};
  ExpectInvalid(kernel.Bind(arguments), "0.5 does not fit s8");
  arguments.scalars = {};
  arguments.window = Window::Of({int64_t{1} << 31});
  ExpectInvalid(kernel.Bind(arguments), "does not fit s32");
  arguments.window = Window({{.end = INT32_MAX, .step = INT32_MAX / 3 + 1}});
  ExpectInvalid(kernel.Bind(arguments), "whole work-groups take dimension 0");
}

TEST(Kernel, RefusesAnArgumentListOfAnotherLength) {
  KernelSource source = AffineSource();
  source.arguments.pop_back();
  ExpectInvalid(Kernel::Create(TestContext(), source), "12 parameters");
}

TEST(Kernel, WaitsForEventsEvenWithAnEmptyWindow) {
  for (const int64_t columns : {0, 1}) {
    const Tensor x = IotaTensor(TestContext(), {1, 1});
    KernelArguments arguments = Over(x, x);
    arguments.window = Window::Of({columns, 1});
    const std::array waits = {Event(), ClosedGate(TestContext())};
    Event done;
    Must(Bound(TestContext(), arguments).Enqueue(waits, &done));
    EXPECT_FALSE(IsComplete(done));
    Open(waits[1]);
    Must(done.Wait());
    EXPECT_THAT(ValuesOf(x), ElementsAre(1 + columns));
  }
}

TEST(Kernel, KeepsItsOrderOnAnOutOfOrderQueue) {
  const Context queue = Must(TestContext().WithNewQueue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE));
  const Context context = Must(Context::Wrap(queue.queue()));
  const Tensor x = IotaTensor(context, {1, 2});
  const Kernel doubles = Bound(context, Over(x, x));
  KernelArguments arguments = Over(x, x);
  arguments.scalars = {{"factor", 1.0}, {"shift", 1.0}};
  const Kernel increments = Bound(context, arguments);
  const std::array gate = {ClosedGate(context)};
  Must(doubles.Enqueue(gate));
  Must(increments.Enqueue());
  Must(doubles.Enqueue());
  Open(gate[0]);
  EXPECT_THAT(ValuesOf(x), ElementsAre(6, 10));
}

TEST(Kernel, SeesImagesAsTheyWereUploaded) {
  using enum KernelArgument::Kind;
  TensorInfo plane = F32({2, 5});
  plane.storage = Storage::kImage2d;
  TensorInfo line = F32({6});
  line.storage = Storage::kImage1d;
  const KernelSource source = {
      .name = "peek",
      .text = R"(
        kernel void peek(read_only image2d_t plane, read_only image1d_buffer_t line,
                         global float* y) {
          vstore4(read_imagef(plane, (int2)(1, 1)), 0, y);
          vstore2(read_imagef(line, 1).xy, 2, y);
        })",
      .arguments = {
          {.kind = kStorage, .name = "plane", .tensor = TensorType::Of(plane, Access::kRead)},
          {.kind = kStorage, .name = "line", .tensor = TensorType::Of(line, Access::kRead)},
          {.kind = kStorage, .name = "y", .tensor = {.access = Access::kWrite}}}};
  const Tensors tensors = {{"plane", Must(Tensor::Allocate(TestContext(), plane))},
                           {"line", Must(Tensor::Allocate(TestContext(), line))},
                           {"y", IotaTensor(TestContext(), {6})}};
  Must(tensors.at("plane").Upload(Iota(10)));
  Must(tensors.at("line").Upload(Iota(6, 21)));
  Kernel kernel = Must(Kernel::Create(TestContext(), source));
  Must(kernel.Bind({.tensors = tensors}));
  Must(kernel.Enqueue());
  EXPECT_THAT(ValuesOf(tensors.at("y")), ElementsAre(10, 0, 0, 0, 25, 26));
}

}  // namespace
}  // namespace tessera
