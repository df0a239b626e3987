// The real operators, through the public API alone. The conformance suites sweep their arithmetic;
// these tests cover what a caller relies on around it, and inputs that broke other libraries.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <thread>
#include <vector>

#include "cl/ops/convolution/convolution.h"
#include "cl/ops/elementwise/elementwise.h"
#include "cl/ops/matrix/matrix.h"
#include "cl/ops/reduction/reduction.h"
#include "cl/plan/plan.h"
#include "cl/runtime/testing.h"
#include "cl/tuner/tuner.h"
#include "core/math.h"

namespace tessera {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr float kUntouched = -77;
constexpr float kFloatNan = std::numeric_limits<float>::quiet_NaN();
constexpr char kSimplest[] = "native:m0=1,n0=1,k0=1";  // The quickest to compile.
constexpr char kPacksBoth[] = "reshaped:m0=2,n0=4,k0=2";
constexpr char kPacksB[] = "reshaped_rhs:m0=2,n0=4,k0=2";

PlanOptions Forcing(const char* variant) { return {.variant = Must(ParseVariant(variant))}; }

Tensor Filled(const Dims& shape, float value, const Context& context = TestContext()) {
  return Must(Tensor::Copy(context, std::vector<float>(F32(shape).elements(), value), shape));
}

// Small integers, whose sums are exact in any order.
Tensor Pattern(const Dims& shape, const Context& context = TestContext()) {
  std::vector<float> values(F32(shape).elements());
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * (i + 3) % 11) - 5;
  return Must(Tensor::Copy(context, values, shape));
}

Tensor Transposed(const Tensor& matrix) {
  return Must(matrix.View(Must(matrix.info().Permute({1, 0}))));
}

template <typename T>
Tensor Quantized(const std::vector<T>& values, const Dims& shape, Quantization quantization = {}) {
  const Tensor tensor = Must(Tensor::Copy(TestContext(), values, shape));
  TensorInfo info = tensor.info();
  info.quantization = std::move(quantization);
  return Must(tensor.View(info));
}

std::vector<float> ProductOf(const Tensor& a, const Tensor& b) {
  const int64_t k = a.info().dim(1);
  const int64_t n = b.info().dim(1);
  const std::vector<float> left = ValuesOf(a);
  const std::vector<float> right = ValuesOf(b);
  std::vector<float> product(a.info().dim(0) * n);
  for (int64_t i = 0; i < std::ssize(product); ++i) {
    for (int64_t j = 0; j < k; ++j) product[i] += left[i / n * k + j] * right[j * n + i % n];
  }
  return product;
}

void ExpectRightProduct(int64_t m, int64_t n, int64_t k, const Gemm& op = {},
                        const PlanOptions& options = {}, const Context& context = TestContext()) {
  const Tensor a = Pattern(op.transpose_a ? Dims{k, m} : Dims{m, k}, context);
  const Tensor b = Pattern(op.transpose_b ? Dims{n, k} : Dims{k, n}, context);
  const Tensor dst = Filled({m, n}, kFloatNan, context);
  Must(RunOnce(context, op, {{"a", a}, {"b", b}, {"dst", dst}}, options));
  EXPECT_EQ(ValuesOf(dst),
            ProductOf(op.transpose_a ? Transposed(a) : a, op.transpose_b ? Transposed(b) : b))
      << "m=" << m << " n=" << n << " k=" << k;
}

class BadInput : public testing::Test {
 protected:
  void TearDown() override { EXPECT_THAT(ValuesOf(dst_), Each(kUntouched)); }

  const Tensor dst_ = Filled({4, 4}, kUntouched);
  Tensors tensors_ = {{"a", Pattern({4, 4})}, {"b", Pattern({4, 4})}, {"dst", dst_}};

  absl::Status RunWith(const std::string& slot, const Tensor& tensor, const Gemm& op = {}) const {
    Tensors tensors = tensors_;
    tensors.insert_or_assign(slot, tensor);
    return RunOnce(TestContext(), op, tensors, Forcing(kSimplest));
  }
};

TEST_F(BadInput, MismatchedShapesAndSlots) {
  ExpectInvalid(RunWith("b", Pattern({5, 4})), "inner dimensions, 4 and 5");
  ExpectInvalid(RunWith("b", Pattern({4, 3})), "dst is 4x4, but the inputs give 4x3");
  ExpectInvalid(RunWith("bias", Pattern({3})), "bias is 3");
  ExpectInvalid(RunWith("weights", Pattern({4, 4})), "weights");
  ExpectInvalid(RunWith("b", Quantized(std::vector<int8_t>(16), {4, 4})), "b is s8");
}

TEST_F(BadInput, AnOutputThatOverlapsAnInput) {
  ExpectInvalid(RunWith("a", dst_), "dst overlaps a");
  ExpectInvalid(RunWith("c", Transposed(dst_), {.beta = 1}), "dst overlaps c");
}

TEST_F(BadInput, BatchesThatShareOneOutput) {
  tensors_.insert_or_assign("a", Pattern({3, 4, 4}));
  ExpectInvalid(RunWith("dst", Must(dst_.View(Must(dst_.info().BroadcastTo({3, 4, 4}))))),
                "overlap");
}

TEST_F(BadInput, SizesThatOverflow) {
  const auto plan = [](const Dims& a, const Dims& b) {
    return Plan::Create(TestContext(), Gemm(), {{"a", F32(a)}, {"b", F32(b)}});
  };
  constexpr int64_t kHuge = int64_t{1} << 30;
  ExpectInvalid(plan({4 * kHuge, 1}, {1, 1}), "must be below");
  ExpectInvalid(plan({kHuge, kHuge, kHuge}, {kHuge, 1}), "the size of shape");
  ExpectInvalid(plan({kHuge, 1}, {1, kHuge}), "the size of shape");
  ExpectInvalid(plan({kHuge, 1, 1, 1}, {4, 1, 1}), "must be below");
}

TEST_F(BadInput, IllegalVariants) {
  const auto run = [&](const char* variant) {
    return RunOnce(TestContext(), Gemm(), tensors_, Forcing(variant));
  };
  ExpectInvalid(run("nonesuch"), "unknown family 'nonesuch'");
  ExpectInvalid(run("native:m0=17"), "m0 is 17");
  ExpectInvalid(run("native:h0=2"), "unknown parameter 'h0'");
  const absl::Status no_tensor_cores = run("wgmma");
  EXPECT_THAT(std::string(no_tensor_cores.message()), HasSubstr("gemm: variant wgmma"));
}

TEST_F(BadInput, ScalesThatAreNotPositive) {
  for (const float scale : {0.0f, -1.0f, kFloatNan}) {
    TensorInfo a(DataType::kU8, {4, 4});
    a.quantization.scales = {scale};
    ExpectInvalid(Plan::Create(TestContext(), QuantizedGemm(),
                               {{"a", a}, {"b", TensorInfo(DataType::kU8, {4, 4})}}),
                  "must be positive");
  }
}

TEST(EmptyDimensions, AnEmptyOutputLaunchesNothing) {
  for (const auto& [a, b, dst] : {std::tuple<Dims, Dims, Dims>{{0, 3}, {3, 4}, {0, 4}},
                                  {{2, 3}, {3, 0}, {2, 0}},
                                  {{0, 2, 3}, {3, 4}, {0, 2, 4}}}) {
    const Tensors tensors = {{"a", Pattern(a)}, {"b", Pattern(b)}, {"dst", Pattern(dst)}};
    const Binding binding =
        Must(Must(Plan::Create(TestContext(), Gemm(), InfosOf(tensors))).Bind(tensors));
    EXPECT_THAT(binding.kernels(), IsEmpty());
    Event done;
    Must(binding.Run({}, &done));
    Must(done.Wait());
  }
}

TEST(EmptyDimensions, AnEmptySumLeavesTheEpilogue) {
  for (const PlanOptions& options : {PlanOptions(), Forcing(kPacksBoth)}) {
    const Tensor dst = Filled({2, 2}, kFloatNan);
    Must(RunOnce(TestContext(), Gemm(),
                 {{"a", Pattern({2, 0})},
                  {"b", Pattern({0, 2})},
                  {"bias", IotaTensor(TestContext(), {2})},
                  {"dst", dst}},
                 options));
    EXPECT_THAT(ValuesOf(dst), ElementsAre(1, 2, 1, 2));
  }
}

TEST(Constants, ArePackedOnceWhenBound) {
  const Tensor a = Pattern({5, 7});
  const Tensor b = Pattern({7, 9});
  const Tensor dst = Filled({5, 9}, kFloatNan);
  const std::vector<float> expected = ProductOf(a, b);
  const auto bind = [&](bool constant) {
    const Tensors tensors = {{"a", a}, {"b", b}, {"dst", dst}};
    TensorInfos infos = InfosOf(tensors);
    infos.at("b").constant = constant;
    return Must(Must(Plan::Create(TestContext(), Gemm(), infos, Forcing(kPacksB))).Bind(tensors));
  };
  const Binding packed = bind(true);
  const Binding repacking = bind(false);
  EXPECT_EQ(packed.kernels().size(), 1);
  EXPECT_EQ(repacking.kernels().size(), 2);

  // A caller must not do this. Here it shows which runs read b.
  Must(b.Upload(std::vector<float>(7 * 9)));
  Must(packed.Run());
  EXPECT_EQ(ValuesOf(dst), expected);
  Must(repacking.Run());
  EXPECT_THAT(ValuesOf(dst), Each(0));
}

TEST(Workspace, HoldsAtMostThePaddedOperandsAndPartialSums) {
  DeviceInfo device = TestContext().info();
  const auto padded = [](int64_t size) { return RoundUp(size, 256); };
  for (const Target target : AllTargets()) {
    device.target = target;
    for (const auto& [m, n, k] : {std::tuple<int64_t, int64_t, int64_t>{3001, 2999, 1001},
                                  {256, 256, 65536},
                                  {1, 11008, 4096}}) {
      const Problem problem =
          Must(Problem::Create(Gemm(), {{"a", F32({m, k})}, {"b", F32({k, n})}}));
      const Selection selection = Must(SelectVariant(device, problem, ImplementationOf(Gemm())));
      int64_t bytes = 0;
      for (const Temporary& t : selection.recipe.temporaries) bytes += t.info.span_bytes();
      const auto split = selection.variant.parameters.find("split");
      const int64_t slices = split == selection.variant.parameters.end() ? 0 : split->second;
      EXPECT_LE(bytes, 4 * ((padded(m) + padded(n)) * padded(k) + slices * m * padded(n)))
          << FormatVariant(selection.variant);
    }
  }
}

// The first 8 channels of rows whose pitch suits every device.
Tensor Channels(const Tensor& wide) { return SliceOf(wide, 3, 0, 8); }

TEST(Images, AConvolutionReadsAndWritesThemByEveryRoute) {
  const Tensor src = Channels(Pattern({1, 3, 3, 1024}));
  const Tensor weights = Pattern({8, 2, 2, 8});
  const auto convolve = [&](const Tensor& from, const Tensor& to) {
    return RunOnce(TestContext(), Conv2d(), {{"src", from}, {"weights", weights}, {"dst", to}},
                   Forcing("direct:m0=1,n0=4,k0=4"));
  };
  const Tensor expected = Filled({1, 2, 2, 8}, kFloatNan);
  Must(convolve(src, expected));

  std::vector<Storage> routes = {Storage::kImage1d, Storage::kImage2d};
  if (TestContext().info().image_pitch_alignment > 0) routes.push_back(Storage::kImage2dOverBuffer);
  for (const Storage route : routes) {
    const Tensor wide = Filled({1, 2, 2, 1024}, kUntouched);
    const Tensor in = Must(src.AsImage(Access::kRead, route));
    const Tensor out = Must(Channels(wide).AsImage(Access::kWrite, route));
    Must(convolve(in, out));
    EXPECT_EQ(ValuesOf(out), ValuesOf(expected)) << NameOf(route);
    if (route == Storage::kImage2d) continue;
    EXPECT_EQ(ValuesOf(Channels(wide)), ValuesOf(expected)) << NameOf(route);
    EXPECT_THAT(ValuesOf(SliceOf(wide, 3, 8, 1024)), Each(kUntouched)) << NameOf(route);
    ExpectInvalid(convolve(in, Must(Channels(wide).AsImage(Access::kRead, route))), "read-only");
    const Tensor corner = SliceOf(SliceOf(src, 1, 0, 2), 2, 0, 2);
    ExpectInvalid(convolve(in, corner), "dst overlaps src");
  }
}

TEST(Images, AnOutputNeedsAConvolutionWithWholePixelsOfChannels) {
  const auto create = [](const Operator& op, TensorInfos infos) {
    infos.at("dst").storage = Storage::kImage2d;
    return Problem::Create(op, infos);
  };
  const auto pointwise = [](int64_t outputs) -> TensorInfos {
    return {{"src", F32({1, 4, 4, 4})},
            {"weights", F32({outputs, 1, 1, 4})},
            {"dst", F32({1, 4, 4, outputs})}};
  };
  Must(create(Conv2d(), pointwise(4)));
  ExpectInvalid(create(Conv2d(), pointwise(6)), "multiple of 4");
  TensorInfos planar = pointwise(4);
  planar.at("weights") = F32({4, 4, 1, 1});
  ExpectInvalid(create(Conv2d{.layout = Layout::kChannelsFirst}, planar), "channels-last");
  ExpectUnimplemented(
      create(Gemm(), {{"a", F32({4, 4})}, {"b", F32({4, 4})}, {"dst", F32({4, 4})}}),
      "must be buffers");
}

TEST(KnownFailures, TailsInEveryTransposeMode) {
  for (const bool transpose_a : {false, true}) {
    for (const bool transpose_b : {false, true}) {
      for (const int n : {5, 7, 11, 15}) {
        ExpectRightProduct(4, n, 4, {.transpose_a = transpose_a, .transpose_b = transpose_b});
      }
    }
  }
}

TEST(KnownFailures, CIsNotReadWhenBetaIsZero) {
  const Tensor a = Pattern({4, 4});
  const Tensor c = Filled({4, 4}, kFloatNan);
  Must(RunOnce(TestContext(), Gemm{.beta = 0}, {{"a", a}, {"b", a}, {"c", c}, {"dst", c}}));
  EXPECT_EQ(ValuesOf(c), ProductOf(a, a));
}

TEST(KnownFailures, TheEventCoversEveryKernelOfAColumnMajorGemm) {
  for (const PlanOptions& options : {PlanOptions(), Forcing(kPacksBoth)}) {
    const Tensor memory = IotaTensor(TestContext(), {2, 2});
    const Tensors tensors = {{"a", Transposed(IotaTensor(TestContext(), {3, 2}))},
                             {"b", Transposed(IotaTensor(TestContext(), {2, 3}))},
                             {"c", Transposed(memory)},
                             {"dst", Transposed(memory)}};
    // The result is read on another queue, so nothing but the event orders the two.
    const Context other = Must(TestContext().WithNewQueue());
    const Plan plan =
        Must(Plan::Create(other, Gemm{.alpha = 2, .beta = 3}, InfosOf(tensors), options));
    const Binding binding = Must(plan.Bind(tensors));
    Event done;
    Must(binding.Run({}, &done));
    Must(done.Wait());
    EXPECT_THAT(ValuesOf(memory), ElementsAre(47, 62, 107, 140));
  }
}

TEST(KnownFailures, AVariantWithUnequalSidesRunsOtherShapes) {
  for (const char* variant :
       {"native:m0=8,n0=2,k0=4,local_m=2,local_n=16", "local:m=64,n=16,k=8,m0=4,n0=4"}) {
    ExpectRightProduct(10, 500, 64, {}, Forcing(variant));
    ExpectRightProduct(500, 10, 64, {}, Forcing(variant));
  }
}

TEST(KnownFailures, PositiveZeroPointsOnBothSides) {
  const Tensor dst = Quantized(std::vector<int32_t>(2), {1, 2});
  Must(RunOnce(TestContext(), QuantizedGemm(),
               {{"a", Quantized<uint8_t>({255, 0}, {1, 2}, {.zero_point = 100})},
                {"b", Quantized<uint8_t>({0, 201, 255, 198}, {2, 2}, {.zero_point = 200})},
                {"dst", dst}}));
  std::vector<int32_t> sums(2);
  Must(dst.Download(sums));
  EXPECT_THAT(sums, ElementsAre(155 * -200 + -100 * 55, 155 * 1 + -100 * -2));
}

TEST(KnownFailures, AFiveByFiveConvolutionOfInception) {
  const Tensor dst = Filled({1, 35, 35, 64}, kFloatNan);
  Must(RunOnce(
      TestContext(), Conv2d{.pad = {2, 2, 2, 2}},
      {{"src", Filled({1, 35, 35, 48}, 1)}, {"weights", Filled({64, 5, 5, 48}, 1)}, {"dst", dst}}));
  const auto taps = [](int at) { return std::min(at, 2) + 1 + std::min(34 - at, 2); };
  std::vector<float> expected;
  for (int pixel = 0; pixel < 35 * 35; ++pixel) {
    expected.insert(expected.end(), 64,
                    static_cast<float>(48 * taps(pixel / 35) * taps(pixel % 35)));
  }
  EXPECT_EQ(ValuesOf(dst), expected);
}

TEST(KnownFailures, EitherOperandOfAMultiplicationBroadcasts) {
  const Tensor column = IotaTensor(TestContext(), {1, 10, 1});
  for (const Dims& shape : {Dims{1, 10, 3}, Dims{3}}) {
    const Tensor other = IotaTensor(TestContext(), shape);
    std::vector<float> expected;
    for (int64_t row = 0; row < 10; ++row) {
      for (int64_t i = 3 * row; i < 3 * row + 3; ++i)
        expected.push_back(static_cast<float>((row + 1) * (i % other.info().elements() + 1)));
    }
    for (const auto& [a, b] : {std::pair{column, other}, {other, column}}) {
      const Tensor dst = Filled({1, 10, 3}, kFloatNan);
      Must(RunOnce(TestContext(), Binary{.function = Binary::Function::kMultiply},
                   {{"a", a}, {"b", b}, {"dst", dst}}));
      EXPECT_EQ(ValuesOf(dst), expected);
    }
  }
}

TEST(KnownFailures, AHalfMeanWhoseSumPassesTheLargestHalf) {
  const HostTensor plane(DataType::kF16, {1, 1, 56, 56}, std::vector<double>(56 * 56, 1000));
  const Tensor dst = Must(Tensor::Copy(TestContext(), HostTensor(DataType::kF16, {1, 1})));
  Must(RunOnce(TestContext(), Reduce{.function = Reduce::Function::kMean, .axes = {2, 3}},
               {{"src", Must(Tensor::Copy(TestContext(), plane))}, {"dst", dst}}));
  EXPECT_EQ(Must(dst.Download()).Get(0), 1000);
}

TEST(KnownFailures, ANewContextUsesNoProgramOfADeadOne) {
  for (int life = 0; life < 2; ++life) {
    const Context context = Must(Context::Create());
    ExpectRightProduct(4, 5, 4, {}, {}, context);
    const CacheStatistics statistics = context.cache_statistics();
    EXPECT_GT(statistics.compiled + statistics.disk_hits, 0);
  }
}

TEST(KnownFailures, ThreadsPlanOneOperatorForTheFirstTimeAtOnce) {
  const Context context = Must(Context::Create("", {.cache_directory = ""}));
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] { ExpectRightProduct(9, 10, 11, {}, Forcing(kPacksB), context); });
  }
}

TEST(KnownFailures, EveryLaunchHasWholeWorkGroups) {
  const Tensors tensors = {
      {"a", Pattern({37, 13})}, {"b", Pattern({13, 67})}, {"dst", Pattern({37, 67})}};
  const Plan plan =
      Must(Plan::Create(TestContext(), Gemm(), InfosOf(tensors), Forcing(kPacksBoth)));
  const Binding binding = Must(plan.Bind(tensors));
  EXPECT_EQ(binding.kernels().size(), 3);
  for (const Kernel& kernel : binding.kernels()) {
    for (int i = 0; i < 3; ++i) EXPECT_EQ(kernel.range().global[i] % kernel.range().local[i], 0);
  }
}

// The file is as release 0.1.0 wrote it. Never change the text: users' files hold such keys and
// variants.
TEST(Tuner, AFileOfVersion1StillChoosesTheVariant) {
  const TuningTable table = Must(TuningTable::Parse(
      R"({"tessera_tuning":1})"
      "\n"
      R"({"device":"d","driver":"7","problem":"gemm dtype=f32 a=1x40 b=40x47 b_constant=1",)"
      R"("variant":"reshaped_rhs:k0=2,m0=2,n0=4","median_us":2.0,"heuristic_us":3.5})"));
  TensorInfo b = F32({40, 47});
  b.constant = true;
  const Problem problem = Must(Problem::Create(Gemm(), {{"a", F32({1, 40})}, {"b", b}}));
  const Selection selection = Must(SelectVariant({.name = "d", .driver_version = "7"}, problem,
                                                 ImplementationOf(Gemm()), {.tuning = &table}));
  EXPECT_THAT(selection.warnings, IsEmpty());
  EXPECT_EQ(selection.variant, Must(ParseVariant(kPacksB)));
}

// Which variant wins depends on timing, so the test does not check that.
TEST(Tuner, ItsEntryForARealGemmIsSavedLoadedAndRun) {
  const Problem problem =
      Must(Problem::Create(Gemm(), {{"a", F32({1, 40})}, {"b", F32({40, 47})}}));
  const TuneResult result =
      Must(Tune(TestContext(), problem, ImplementationOf(Gemm()), {.effort = Effort::kQuick}));
  EXPECT_EQ(result.tried, 8);
  EXPECT_THAT(result.failures, IsEmpty());
  EXPECT_THAT(result.mismatches, IsEmpty());

  TuningTable table;
  table.Set(result.entry);
  Must(table.Save(ScratchPath()));
  const TuningTable loaded = Must(TuningTable::Load(ScratchPath()));
  const Plan plan =
      Must(Plan::Create(TestContext(), Gemm(), problem.tensors(), {.tuning = &loaded}));
  EXPECT_EQ(plan.variant(), result.entry.variant);
  EXPECT_THAT(plan.reason(), HasSubstr("tuning file"));
  ExpectRightProduct(1, 47, 40, {}, {.tuning = &loaded});
}

}  // namespace
}  // namespace tessera
