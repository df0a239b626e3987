#include "cl/plan/plan.h"

#include <thread>

#include "cl/plan/compiled_recipe.h"
#include "cl/plan/testing.h"
#include "cl/plan/timer.h"
#include "cl/targets/lowerings.h"

namespace tessera {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

const auto kSextupled = ElementsAre(6, 12, 18, 24, 30, 36);

Tensors Operands(const Context& context = TestContext(), const Dims& shape = {2, 3}) {
  return {{"x", IotaTensor(context, shape)}, {"y", IotaTensor(context, shape, 100)}};
}

Plan Planned(const Tensors& tensors, const char* family) {
  return Must(Plan::Create(tensors.at("x").context(), Sextuple(), InfosOf(tensors),
                           {.variant = Variant{family}}));
}

absl::Status RunOn(const Tensor& x, const Tensor& y, const char* family = "direct") {
  return RunOnce(TestContext(), Sextuple(), {{"x", x}, {"y", y}}, {.variant = Variant{family}});
}

Tensor Bytes(int64_t count) {
  return Must(Tensor::Copy(TestContext(), std::vector<uint8_t>(count), {count}));
}

TEST(Plan, ExplainsItsVariant) {
  const Plan chosen = Must(Plan::Create(TestContext(), Sextuple(), {{"x", F32({2, 3})}}));
  EXPECT_EQ(chosen.variant().family, "staged");
  EXPECT_EQ(chosen.reason(), "It is the default.");
  EXPECT_EQ(chosen.problem().tensor("y"), F32({2, 3}));
  EXPECT_TRUE(chosen.warnings().empty());
  EXPECT_THAT(Planned(Operands(), "direct").reason(), HasSubstr("forced"));
}

TEST(Plan, AForcedVariantIsUsedOrPlanningFails) {
  const Tensors tensors = Operands();
  ExpectInvalid(RunOn(tensors.at("x"), tensors.at("y"), "nonsense"),
                "sextuple: there is no family");
  ExpectUnimplemented(RunOn(tensors.at("x"), tensors.at("y"), "oversized"), "work-group size");
  EXPECT_EQ(ValuesOf(tensors.at("y")), Iota(6, 100));
}

TEST(Plan, ARunOutlivesItsBindingAndItsInputs) {
  const Event gate = ClosedGate(TestContext());
  const Tensor y = IotaTensor(TestContext(), {2, 3}, 100);
  const Context other = Must(TestContext().WithNewQueue());
  {
    const Tensors tensors = {{"x", IotaTensor(TestContext(), {2, 3})}, {"y", y}};
    const Plan plan = Must(Plan::Create(TestContext(), Sextuple(), InfosOf(tensors)));
    Must(Must(plan.Bind(tensors)).Run({&gate, 1}));
  }
  // These would take the memory if it had been freed.
  std::vector<Tensor> newcomers;
  newcomers.reserve(8);
  for (int i = 0; i < 8; ++i) newcomers.push_back(IotaTensor(other, {2, 3}, 50));
  Open(gate);
  EXPECT_THAT(ValuesOf(y), kSextupled);
  for (const Tensor& tensor : newcomers) EXPECT_EQ(ValuesOf(tensor), Iota(6, 50));
}

TEST(Plan, FallsBackWhenTheDeviceRefusesTheHeuristicsKernel) {
  Implementation implementation = ImplementationOf(Sextuple());
  implementation.choose = [](const auto&, const auto&) { return Choice{{"oversized"}, ""}; };
  const Plan plan = Must(Plan::Create(TestContext(), SextupleProblem(), implementation));
  EXPECT_EQ(plan.variant().family, "direct");
  EXPECT_THAT(plan.warnings(), ElementsAre(HasSubstr("oversized")));
}

TEST(SelfTest, PassesOnlyOnTheExpectedResult) {
  const HostTensor input(DataType::kF32, {1, 2}, std::vector<double>{1, 2});
  const TensorView from = {"input", input.info()};
  const TensorView to = {"result", input.info()};
  SelfTest test = {
      {{{"input", from.info, true, input}, {"result", to.info, true}}, {Scale(2, from, to)}},
      HostTensor(DataType::kF32, {1, 2}, std::vector<double>{2, 4})};

  // Planning must not wait for the caller's queue.
  const Context held = Must(TestContext().WithNewQueue());
  const Event gate = ClosedGate(held);
  Must(held.EnqueueBarrier({&gate, 1}));
  EXPECT_EQ(RunSelfTest(held, test), absl::OkStatus());
  Open(gate);

  test.expected.Set(1, 5);
  ExpectUnimplemented(RunSelfTest(TestContext(), test), "element 1 is 4, not 5");
}

TEST(SelfTest, TheDevicesOwnLoweringPassesAmperes) {
  const DeviceInfo& device = TestContext().info();
  EXPECT_EQ(RunSelfTest(TestContext(), Must(SubgroupSelfTest(*LoweringFor(device)))),
            absl::OkStatus());
  EXPECT_EQ(HasMma(PlanningInfo(TestContext())), HasMma(device));
  const SelfTest test = Must(SubgroupSelfTest(*LoweringFor({.nvidia_compute_capability = 80})));
  for (const char* instruction : {"cp.async", "ldmatrix", "mma.sync", "cvt.rn.f16x2", "cvt.f32.f16",
                                  "ex2", "max.NaN", "shfl", "prmt", "bar.warp", "dp4a"}) {
    EXPECT_THAT(test.recipe.launches.at(0).kernel.text, HasSubstr(instruction));
  }
}

TEST(SelfTest, OnlyHopperGetsItsInstructions) {
  const bool hopper = TestContext().info().nvidia_compute_capability == 90;
  const absl::Status status = CheckHopperInstructions(TestContext());
  EXPECT_EQ(PlanningInfo(TestContext()).hopper_instructions, hopper) << status;
  if (!hopper) ExpectUnimplemented(status, "no Hopper GPU");
}

TEST(SelfTest, TheEnvironmentCanTurnItOff) {
  setenv("TESSERA_HOPPER", "0", /*replace=*/1);
  ExpectUnimplemented(CheckHopperInstructions(Must(Context::Create())), "TESSERA_HOPPER");
  unsetenv("TESSERA_HOPPER");
}

TEST(Plan, UsesATunedVariantUnlessItIsStale) {
  const auto plan = [](const char* family, const std::string& driver) {
    const Implementation kernels = ImplementationOf(Sextuple());
    TuningEntry entry =
        TuningEntry::For(TestContext().info(), SextupleProblem(), {family}, &kernels);
    entry.driver += driver;
    TuningTable table;
    table.Set(entry);
    return Must(Plan::Create(TestContext(), Sextuple(), {{"x", F32({2, 3})}}, {.tuning = &table}));
  };
  EXPECT_EQ(plan("direct", "").variant().family, "direct");
  EXPECT_THAT(plan("direct", "").reason(), HasSubstr("tuning file"));
  for (const Plan& stale : {plan("direct", "-old"), plan("removed", ""), plan("oversized", "")}) {
    EXPECT_EQ(stale.variant().family, "staged");
    EXPECT_THAT(stale.warnings(), ElementsAre(HasSubstr("passed over the tuned variant")));
  }
}

TEST(Plan, SelectionAloneNeedsNoDevice) {
  const Selection selection =
      Must(SelectVariant(DeviceInfo(), SextupleProblem(), ImplementationOf(Sextuple())));
  EXPECT_EQ(selection.recipe.launches.size(), 3);
}

TEST(Plan, ThreadsPlanForTheFirstTimeAtOnce) {
  const Context context = Must(Context::Create("", {.cache_directory = ""}));
  std::vector<std::jthread> threads;
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([&] {
      const Tensors tensors = Operands(context);
      Must(RunOnce(context, Sextuple(), tensors));
      EXPECT_THAT(ValuesOf(tensors.at("y")), kSextupled);
    });
  }
  threads.clear();
  // A device's self-test has programs too.
  const Context idle = Must(Context::Create("", {.cache_directory = ""}));
  PlanningInfo(idle);
  EXPECT_EQ(context.cache_statistics().compiled, idle.cache_statistics().compiled + 1);
}

TEST(Plan, ThreadsShareOnePlan) {
  const Plan plan = Planned(Operands(), "staged");
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&, i] {
      const Tensor x = IotaTensor(TestContext(), {2, 3}, static_cast<float>(i));
      const Tensor y = IotaTensor(TestContext(), {2, 3});
      const Binding binding = Must(plan.Bind({{"x", x}, {"y", y}}));
      for (int run = 0; run < 20; ++run) Must(binding.Run());
      EXPECT_EQ(ValuesOf(y)[0], 6 * i);
    });
  }
}

TEST(Binding, OutlivesItsContextPlanAndInputs) {
  for (int life = 0; life < 2; ++life) {
    Tensors tensors = Operands(Must(Context::Create()));
    const Binding binding = Must(Planned(tensors, "staged").Bind(tensors));
    tensors.erase("x");
    const CacheStatistics before = binding.context().cache_statistics();
    Must(binding.Run());
    EXPECT_THAT(ValuesOf(tensors.at("y")), kSextupled);
    EXPECT_EQ(binding.context().cache_statistics().memory_hits, before.memory_hits);
  }
}

TEST(Binding, EventsCoverAllKernelsOnAnyQueue) {
  for (const int properties : {0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE}) {
    for (const int64_t rows : {0, 2}) {
      const Context context = Must(TestContext().WithNewQueue(properties));
      const Tensors tensors = Operands(context, {rows, 3});
      const Binding binding = Must(Planned(tensors, "staged").Bind(tensors));
      EXPECT_EQ(binding.kernels().empty(), rows == 0);
      const std::array gate = {ClosedGate(context)};
      Event done;
      Must(binding.Run(gate, &done));
      EXPECT_FALSE(IsComplete(done));
      Open(gate[0]);
      Must(done.Wait());
      // Through another queue, which only the event orders.
      const Tensor y = Must(Tensor::Wrap(TestContext(), tensors.at("y").memory(), F32({rows, 3})));
      if (rows > 0) {
        EXPECT_THAT(ValuesOf(y), kSextupled);
      }
    }
  }
}

TEST(Binding, PacksOnceAfterTheGivenEvents) {
  const Tensors tensors = Operands();
  const Tensor x =
      Must(Tensor::Wrap(Must(TestContext().WithNewQueue()), tensors.at("x").memory(), F32({2, 3})));
  Must(x.Upload(Iota(6, 50)));
  const std::array gate = {ClosedGate(TestContext())};
  const Binding binding = Must(Planned(tensors, "packed").Bind(tensors, {.wait_for = gate}));
  Must(x.Upload(Iota(6)));
  Open(gate[0]);
  Must(tensors.at("x").Upload(Iota(6, 70)));
  Must(binding.Run());
  EXPECT_EQ(binding.kernels().size(), 1);
  EXPECT_THAT(ValuesOf(tensors.at("y")), kSextupled);
}

TEST(Binding, RefusesTensorsThatAreNotAsPlanned) {
  const Tensors tensors = Operands();
  const Plan plan = Planned(tensors, "direct");
  const Tensor& y = tensors.at("y");
  const auto with_x = [&](const Tensor& x) { return plan.Bind({{"x", x}, {"y", y}}); };
  const Tensor big = IotaTensor(TestContext(), {4, 3});
  ExpectInvalid(plan.Bind({{"y", y}}), "sextuple: no tensor was given for x");
  ExpectInvalid(plan.Bind({{"y", y}, {"z", y}}), "no tensor named z");
  ExpectInvalid(with_x(big), "x: its shape is 4x3, but the plan was made for 2x3");
  ExpectInvalid(with_x(SliceOf(big, 0, 2, 4)), "offset is 6");
  ExpectInvalid(with_x(SliceOf(big, 0, 0, 4, 2)), "strides");
  ExpectInvalid(with_x(Must(big.View({DataType::kF16, {2, 3}}))), "type is f16");
  ExpectInvalid(with_x(IotaTensor(Must(Context::Create()), {2, 3})), "another context");
  alignas(128) const std::array<float, 7> host = {};
  const std::span tail = std::span(host).subspan(1);
  const Tensor unaligned = Must(Tensor::WrapHost(TestContext(), tail, {2, 3}));
  ExpectInvalid(with_x(unaligned), "alignment in bytes is 4");
  ExpectInvalid(RunOn(y, unaligned), "read-only");
}

TEST(Aliasing, InPlaceNeedsPermissionAndTheVerySameElements) {
  const Tensor whole = IotaTensor(TestContext(), {3, 3});
  const Tensor x = SliceOf(whole, 0, 0, 2);
  ExpectInvalid(RunOn(x, x, "staged"), "y overlaps x");
  ExpectInvalid(RunOn(x, SliceOf(whole, 0, 1, 3)), "the very same elements");
  TensorInfo constant = x.info();
  constant.constant = true;
  ExpectInvalid(RunOn(Must(x.View(constant)), x), "constant");
  EXPECT_EQ(ValuesOf(whole), Iota(9));
  Must(RunOn(x, x));
  EXPECT_THAT(ValuesOf(x), kSextupled);
}

TEST(Aliasing, ColumnSlicesOfOneMatrixAreApart) {
  const Tensor whole = IotaTensor(TestContext(), {2, 4});
  Must(RunOn(SliceOf(whole, 1, 0, 2), SliceOf(whole, 1, 2, 4), "staged"));
  EXPECT_THAT(ValuesOf(whole), ElementsAre(1, 2, 6, 12, 5, 6, 30, 36));
}

TEST(Aliasing, SeesThroughSubBuffers) {
  const Tensor whole = IotaTensor(TestContext(), {3, 1024});
  const auto two_rows_from = [&](size_t row) {
    const cl_buffer_region region = {row * 4096, 8192};
    const auto part = MemoryHandle::Adopt(
        clCreateSubBuffer(whole.memory(), 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr));
    return Must(Tensor::Wrap(TestContext(), part.get(), F32({2, 1024})));
  };
  const Tensor upper = two_rows_from(0);
  const Tensor lower = two_rows_from(1);
  ExpectInvalid(RunOn(upper, lower), "y overlaps x");
  ExpectInvalid(RunOn(SliceOf(whole, 0, 0, 2), lower), "y overlaps x");
  Must(RunOn(SliceOf(upper, 0, 0, 1), SliceOf(lower, 0, 0, 1)));
  EXPECT_EQ(ValuesOf(lower)[1], 12);
}

TEST(Aliasing, SeesThroughWrappedHostMemory) {
  std::vector<float> host = Iota(12);
  const auto six_from = [&](size_t first) {
    std::span part = std::span(host).subspan(first, 6);
    return Must(Tensor::WrapHost(TestContext(), part, {2, 3}));
  };
  ExpectInvalid(RunOn(six_from(0), six_from(5)), "y overlaps x");
  ExpectInvalid(RunOn(six_from(0), six_from(0)), "through another cl_mem");
  const Tensor y = six_from(6);
  Must(RunOn(six_from(0), y));
  EXPECT_THAT(ValuesOf(y), kSextupled);
}

TEST(Workspace, TheCallersIsUsedWithinItsBounds) {
  const Tensors tensors = Operands();
  const Plan plan = Planned(tensors, "staged");
  ASSERT_EQ(plan.workspace_bytes(), 256);
  EXPECT_EQ(Planned(tensors, "packed").workspace_bytes(), 0);
  const Tensor arena = IotaTensor(TestContext(), {128}, 1000);
  const Binding binding = Must(plan.Bind(tensors, {.workspace = SliceOf(arena, 0, 32, 96)}));
  Must(binding.Run());
  EXPECT_THAT(ValuesOf(tensors.at("y")), kSextupled);
  std::vector<float> expected = Iota(128, 1000);
  for (int i = 0; i < 6; ++i) {
    expected[32 + i] = 2.0f * (i + 1);
    expected[64 + i] = 6.0f * (i + 1);
  }
  EXPECT_EQ(ValuesOf(arena), expected);
}

TEST(Workspace, RefusesOneThatCannotServe) {
  const Tensor arena = Bytes(1024);
  const Tensors tensors = {{"x", Must(arena.View(F32({2, 3})))},
                           {"y", IotaTensor(TestContext(), {2, 3})}};
  const Plan plan = Planned(tensors, "staged");
  const auto bind = [&](const Tensor& workspace) { return plan.Bind(tensors, {workspace}); };
  ExpectInvalid(bind(Bytes(255)), "has 255 bytes, but the plan needs 256");
  ExpectInvalid(bind(SliceOf(arena, 0, 64, 1024)), "aligned to 128");
  ExpectInvalid(bind(SliceOf(arena, 0, 128, 1024, 2)), "dense");
  ExpectInvalid(bind(arena), "workspace overlaps x");
  ExpectInvalid(bind(IotaTensor(Must(Context::Create()), {64})), "another context");
  EXPECT_TRUE(bind(SliceOf(arena, 0, 128, 1024)).ok());
}

TEST(Workspace, LeavesOutImagesAndWhatNarrowOffsetsCannotReach) {
  Implementation implementation = ImplementationOf(Sextuple());
  implementation.write = [](const auto&, const auto&, const auto&) {
    TensorInfo image = F32({4, 4});
    image.storage = Storage::kImage2d;
    return Recipe{{{"small", F32({3})}, {"huge", F32({1 << 29})}, {"image", image}}};
  };
  EXPECT_EQ(Must(Plan::Create(TestContext(), SextupleProblem(), implementation)).workspace_bytes(),
            128);
}

TEST(Timer, ReportsConsistentFigures) {
  const Tensors tensors = Operands();
  const Binding binding = Must(Planned(tensors, "staged").Bind(tensors));
  const Timing timing = Must(TimeBinding(
      binding, {.min_samples = 3, .seconds = 0, .runs_per_sample = 1000, .per_kernel = true}));
  EXPECT_EQ(timing.samples, 3);
  EXPECT_EQ(timing.runs_per_sample, 64 / 3);
  EXPECT_THAT(timing.samples_us, testing::Contains(timing.median_us));
  EXPECT_GT(timing.min_us, 0);
  EXPECT_LE(timing.min_us, timing.median_us);
  EXPECT_LE(timing.enqueue_us, timing.wall_us);
  EXPECT_EQ(timing.kernels.size(), 3);
  EXPECT_THAT(ValuesOf(tensors.at("y")), kSextupled);
  ExpectInvalid(TimeBinding(binding, {.max_samples = 0}), "at least one sample");
}

TEST(Timer, NoKernelsTakeNoTime) {
  const Tensors tensors = Operands(TestContext(), {0, 3});
  EXPECT_EQ(Must(TimeBinding(Must(Planned(tensors, "direct").Bind(tensors)))).median_us, 0);
}

}  // namespace
}  // namespace tessera
