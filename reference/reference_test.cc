#include "reference/reference.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "core/ops/testing.h"
#include "gtest/gtest.h"
#include "reference/testing.h"

namespace tessera::reference {
namespace {

// Inputs that `data` leaves out get (i * i + 7 * i + s) % 13 - 6, where s counts the filled slots.
HostTensors Inputs(const Problem& problem, const Data& data = {}) {
  HostTensors inputs;
  for (const Slot& slot : problem.op().signature().slots) {
    const TensorInfo* info = problem.Find(slot.name);
    if (info == nullptr || slot.role == Slot::Role::kOutput) continue;
    Values values(info->elements());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      values[i] = static_cast<double>((i * i + 7 * i + std::ssize(inputs)) % 13 - 6);
    }
    if (data.contains(slot.name)) values = data.at(slot.name);
    inputs[slot.name] = HostTensor(info->dtype, info->shape, values);
  }
  return inputs;
}

Values Dst(const std::string& line, const Data& data = {}) {
  const Problem problem = TestProblem(line);
  const HostTensor dst = Run(problem, Inputs(problem, data)).value().at("dst");
  Values values(dst.elements());
  dst.GetRun(0, 1, values);
  return values;
}

TEST(GemmTest, ColumnMajorOperandsWithAlphaAndBeta) {
  const Values six = {1, 2, 3, 4, 5, 6};
  // Column-major C = A * B is row-major C' = B' * A'.
  EXPECT_EQ(
      Dst("gemm a=2x3 b=3x2 c=2x2 alpha=2 beta=3", {{"a", six}, {"b", six}, {"c", {1, 2, 3, 4}}}),
      (Values{47, 62, 107, 140}));
}

TEST(GemmTest, DoesNotReadCWhenBetaIsZero) {
  EXPECT_EQ(Dst("gemm a=2x3 b=3x2 c=2x2 beta=0", {{"c", Values(4, std::nan(""))}}),
            Dst("gemm a=2x3 b=3x2"));
}

TEST(GemmTest, EmptyDimensions) {
  EXPECT_EQ(Dst("gemm a=2x0 b=0x2 bias=2", {{"bias", {3, 4}}}), (Values{3, 4, 3, 4}));
  EXPECT_EQ(Dst("gemm a=0x3 b=3x2"), Values());
  EXPECT_EQ(Dst("fully_connected src=1x2x0 weights=2x0 trained_layout=nchw"), (Values{0, 0}));
  EXPECT_EQ(Dst("conv2d src=1x1x2x0 weights=1x1x1x0 bias=1", {{"bias", {5}}}), (Values{5, 5}));
  EXPECT_EQ(Dst("pack_lhs src=3x0"), Values());
}

TEST(GemmTest, ReportsWhatErrorBoundsNeed) {
  const Problem problem =
      TestProblem("gemm dtype=f16 a=1x2 b=2x1 c=1 bias=1 alpha=-2 beta=0.5 activation=relu");
  // The terms are -2, 4, -5 and -6.
  const Data data = {{"a", {1, 2}}, {"b", {1, -1}}, {"c", {-10}}, {"bias", {-6}}};
  const Expected expected = Compute(problem, Inputs(problem, data)).value();
  EXPECT_EQ(expected.terms, 2);
  EXPECT_EQ(expected.activation.kind, Activation::Kind::kRelu);
  EXPECT_FALSE(expected.exact);
  EXPECT_EQ(expected.elements[0].value, 0);
  EXPECT_EQ(expected.elements[0].before_activation, -9);
  EXPECT_EQ(expected.elements[0].magnitude, 17);
  EXPECT_EQ(expected.elements[0].root_sum_squares, 9);
}

TEST(GemmTest, OnlyRunRounds) {
  const std::string line = "matmul dtype=f16 a=2 b=2";
  const Data data = {{"a", {2048, 1}}, {"b", {1, 1}}};
  const Problem problem = TestProblem(line);
  EXPECT_EQ(Compute(problem, Inputs(problem, data))->elements[0].value, 2049);
  EXPECT_EQ(Dst(line, data), Values{2048});
}

TEST(NumPyValuesTest, Products) {
  EXPECT_EQ(Dst("gemm a=2x1x2x3 b=3x3x2"),
            (Values{30, -23, 10, 1,   30, -18, 4,  -4, -5, 30, -9,  10,
                    30, -28, 25, -19, 40, -10, 47, 16, -6, 30, -22, 25}));
  EXPECT_EQ(Dst("gemm a=2x3x2 b=4x3 transpose_a=1 transpose_b=1"),
            (Values{27, 3, 30, 30, -16, 4, -18, -4, 21, -9, 34, 46, -20, -10, -9, 22}));
  EXPECT_EQ(Dst("gemm a=2x2x3x4 b=2x4x2 c=3x1x2 bias=2 alpha=2 beta=-1 a_as_3d=1 dst_depth=3"),
            (Values{81, -53, 1,  -41, 56,  -45, -4, 31, 76,  -21, 36, -37,
                    -7, 81,  29, 27,  -30, 79,  8,  47, -18, 9,   22, -1}));
  EXPECT_EQ(Dst("matmul a=3 b=2x3x4"), (Values{32, -8, -6, 12, -16, 32, -8, -6}));
  EXPECT_EQ(Dst("matmul a=2x4x3 b=3"), (Values{36, 7, 33, 10, -23, -1, -28, 0}));
  EXPECT_EQ(Dst("matmul dtype=s8 a=5 b=5"), Values{38});
}

TEST(NumPyValuesTest, FullyConnected) {
  const std::string line = "fully_connected src=2x2x3x4 bias=3 ";
  const Values same = {248, 74, 61, 74, 224, 79};
  EXPECT_EQ(Dst(line + "weights=3x24"), same);
  EXPECT_EQ(Dst(line + "weights=3x24 layout=nchw trained_layout=nchw"), same);
  EXPECT_EQ(Dst(line + "weights=3x24 trained_layout=nchw"), (Values{103, 62, 104, 36, 56, 41}));
  EXPECT_EQ(Dst(line + "weights=3x24 layout=nchw trained_layout=nhwc"),
            (Values{69, 48, 6, 61, -36, 66}));
  EXPECT_EQ(Dst(line + "weights=24x3 transpose_weights=1"), (Values{6, 0, 91, 90, -68, 95}));
}

TEST(NumPyValuesTest, Convolution) {
  EXPECT_EQ(Dst("conv2d layout=nchw src=2x3x4x5 weights=2x3x2x3 bias=2 stride=2,1 pad=1,0,0,2 "
                "dilation=1,2"),
            (Values{23, 27, 27, 31, 61, 17, 30, -1, -13, 31, 30, -29,
                    25, 0,  35, 12, 27, 7,  49, 8,  13,  7,  31, 44}));
  EXPECT_EQ(Dst("conv2d src=2x4x5x3 weights=2x2x3x3 bias=2 stride=1,2 pad=0,1,1,0 dilation=2,1"),
            (Values{-24, 68, 45, 24, -51, 27, 71, 92, -22, 39, 26, 51,
                    53,  66, 83, 21, 41,  68, 91, 14, 4,   21, 11, 46}));
}

// From PyTorch 2.10.0 on the CPU, in f64.
TEST(PyTorchValuesTest, Groups) {
  EXPECT_EQ(Dst("conv2d src=1x3x4x4 weights=6x2x2x2 groups=2 bias=6 stride=2 pad=1,0,0,0 "
                "activation=relu"),
            (Values{11, 0, 0,  5, 0,  0,  0, 26, 25, 0,  36, 10,
                    28, 0, 39, 0, 63, 45, 0, 29, 33, 19, 56, 0}));
  EXPECT_EQ(
      Dst("conv2d dtype=f16 layout=nchw src=2x6x1x7 weights=3x2x1x3 groups=3 dilation=2"),
      (Values{17, -10, -11, 12, 59, 24, -12, -12, 25, 27, -13, -14, 37, -6, 64, -18, -11, 20}));
}

TEST(PyTorchValuesTest, Depthwise) {
  EXPECT_EQ(Dst("depthwise_conv2d src=1x3x4x2 weights=1x2x3x4 depth_multiplier=2 bias=4 "
                "stride=1,2 pad=0,1,0,0"),
            (Values{-9, 0, -4, 45, 6, 43, -36, 38, 12, 11, 59, 25, 10, -16, 28, 28}));
  EXPECT_EQ(Dst("depthwise_conv2d layout=nchw src=1x2x4x3 weights=6x1x2x2 depth_multiplier=3 "
                "dilation=2,1"),
            (Values{35, -10, 12, 14,  38, -14, 12, 25, 26, 2, 38, 20,
                    38, -40, -1, -14, 35, -17, 17, 12, 30, 4, 34, 38}));
}

TEST(PyTorchValuesTest, Transposed) {
  EXPECT_EQ(Dst("transposed_conv2d src=1x2x2x3 weights=2x3x2x3 bias=2 stride=2 pad=1,0,1,2 "
                "output_padding=1,0"),
            (Values{32, 25, 14, -13, 4, -14, -9, 12, 34, 33, 22, -11, -30, 22, -5, 2}));
  EXPECT_EQ(Dst("transposed_conv2d layout=nchw src=1x4x2x2 weights=2x2x2x3 groups=2 stride=1,3 "
                "dilation=2,2 pad=1,2,1,0 output_padding=0,1"),
            (Values{-15, 5,  12,  -4, 0, -2,  0, 4,  -10, -16, -8, 0, 2,  0,
                    15,  -9, -11, 20, 0, -11, 0, -1, 12,  -4,  29, 0, 24, 0}));
}

TEST(PyTorchValuesTest, ThreeDimensions) {
  EXPECT_EQ(Dst("conv3d src=1x3x4x3x2 weights=2x2x2x3x2 bias=2 stride=1,2,1 pad=1,0,0,0,0,1"),
            (Values{-15, 47, 13, 3,  120, 31, 17, 8,  101, 14, -24, 67,
                    18,  89, 85, 44, 78,  89, 36, -7, 73,  14, -15, 44}));
  EXPECT_EQ(Dst("conv3d layout=ncdhw src=1x4x4x2x3 weights=2x2x2x2x1 groups=2 dilation=2,1,1 "
                "stride=1,1,2 pad=0,1,0,0,0,0"),
            (Values{-38, -21, 44, -1, -27, -24, 19, -20, 21, 47, 33, 6, 30, 13, -11, 12}));
}

TEST(PyTorchValuesTest, PaddingIsTheZeroPoint) {
  EXPECT_EQ(Dst("conv2d dtype=s8 src=1x2x3x2 weights=2x3x3x2 pad=1 src_zero_point=5 "
                "weights_zero_point=-2 bias=2"),
            (Values{-77, 40, -75, -82, -76, -89, -52, -27, 25, -118, -36, -79}));
  EXPECT_EQ(Dst("transposed_conv2d dtype=u8 src=1x2x2x2 weights=1x3x2x2 stride=2 src_zero_point=3"),
            (Values{-3, 0, -9, 0, -3, -2, -9, -6, -3, 0, -6, 0, -3, -2, -6, -4, 0, 0, 0, 0}));
}

TEST(PyTorchValuesTest, EachChannelHasItsOwnScale) {
  EXPECT_EQ(Dst("depthwise_conv2d dtype=s8 src=1x2x3x3 weights=1x2x2x3 pad=1,1,0,0 bias=3 "
                "src_zero_point=2 src_scale=0.5 weights_scale=0.5,1,4 dst_dtype=u8 dst_scale=2 "
                "dst_zero_point=40"),
            (Values{44, 41, 47, 46, 44, 47, 46, 40, 51, 44, 48, 42, 50, 46, 51, 45, 39, 32}));
}

TEST(NumPyValuesTest, Packing) {
  const auto expect = [](int interleave, int depth_major, const Values& packed) {
    const std::string common = " k0=3 interleave=" + std::to_string(interleave) + " transpose=";
    EXPECT_EQ(Dst("pack_lhs src=3x4 m0=2 v0=2" + common + std::to_string(depth_major),
                  {{"src", {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}}}),
              packed);
    EXPECT_EQ(Dst("pack_rhs src=4x3 n0=2 h0=2" + common + std::to_string(1 - depth_major),
                  {{"src", {1, 5, 9, 2, 6, 10, 3, 7, 11, 4, 8, 12}}}),
              packed);
  };
  expect(0, 0, {1, 2, 3, 5, 6, 7, 9, 10, 11, 0, 0, 0, 4, 0, 0, 8, 0, 0, 12, 0, 0, 0, 0, 0});
  expect(0, 1, {1, 5, 2, 6, 3, 7, 9, 0, 10, 0, 11, 0, 4, 8, 0, 0, 0, 0, 12, 0, 0, 0, 0, 0});
  expect(1, 0, {1, 2, 3, 9, 10, 11, 5, 6, 7, 0, 0, 0, 4, 0, 0, 12, 0, 0, 8, 0, 0, 0, 0, 0});
  expect(1, 1, {1, 5, 9, 0, 2, 6, 10, 0, 3, 7, 11, 0, 4, 8, 12, 0, 0, 0, 0, 0, 0, 0, 0, 0});
}

TEST(PackTest, EachBatchIsPaddedOnItsOwn) {
  EXPECT_EQ(Dst("pack_lhs src=2x3x1 m0=2 k0=1", {{"src", {1, 2, 3, 4, 5, 6}}}),
            (Values{1, 2, 3, 0, 4, 5, 6, 0}));
}

TEST(ActivationTest, KnownValuesAndNan) {
  using enum Activation::Kind;
  const struct {
    Activation activation;
    double at_minus_one;
    double at_four;
  } rows[] = {{{kIdentity}, -1, 4},
              {{kRelu}, 0, 4},
              {{kClamp, -0.5F, 3}, -0.5, 3},
              {{kLeakyRelu, 0.25F}, -0.25, 4},
              {{kLogistic}, 0.268941421, 0.982013790},
              {{kTanh}, -0.761594156, 0.999329300},
              {{kHardSwish}, -1.0 / 3, 4},
              {{kSwish}, -0.268941421, 3.928055160},
              {{kGelu}, -0.158655254, 3.999873315}};
  for (const auto& row : rows) {
    EXPECT_NEAR(Activate(row.activation, -1), row.at_minus_one, 1e-9);
    EXPECT_NEAR(Activate(row.activation, 4), row.at_four, 1e-9);
    EXPECT_TRUE(std::isnan(Activate(row.activation, std::nan(""))));
  }
}

TEST(QuantizedTest, SubtractsBothZeroPoints) {
  // (200 - 100) * (3 - 10) + (0 - 100) * (255 - 10)
  EXPECT_EQ(Dst("quantized_gemm dtype=u8 a=1x2 b=2x1 a_zero_point=100 b_zero_point=10",
                {{"a", {200, 0}}, {"b", {3, 255}}}),
            Values{-25200});
}

TEST(QuantizedTest, SumsNeverWrap) {
  const Values full(40000, 255);
  EXPECT_EQ(Dst("matmul dtype=u8 a=40000 b=40000", {{"a", full}, {"b", full}}), Values{INT32_MAX});
  for (const std::string rule : {"float", "fixed_point"}) {
    EXPECT_EQ(Dst("matmul dtype=u8 a=40000 b=40000 dst_dtype=u8 dst_scale=2e7 rule=" + rule,
                  {{"a", full}, {"b", full}}),
              Values{130});
  }
  EXPECT_EQ(Dst("output_stage src=1 bias=1", {{"src", {INT32_MAX}}, {"bias", {1}}}), Values{127});
}

TEST(QuantizedTest, EachColumnHasItsOwnScale) {
  EXPECT_EQ(Dst("quantized_gemm a=2x1 b=1x2 bias=2 a_scale=0.5 b_scale=1,4 dst_dtype=u8 "
                "dst_scale=2 dst_zero_point=10 max=60",
                {{"a", {4, 8}}, {"b", {3, 7}}, {"bias", {4, -1}}}),
            (Values{14, 37, 17, 60}));
}

TEST(RequantizationTest, TheRulesDifferAtTies) {
  const Data data = {{"src", {-10, -6, -2, 2, 6, 10}}};
  const std::string line = "output_stage src=6 ";
  EXPECT_EQ(Dst(line + "src_scale=0.25", data), (Values{-2, -2, 0, 0, 2, 2}));
  EXPECT_EQ(Dst(line + "src_scale=0.25 rule=fixed_point", data), (Values{-3, -2, -1, 1, 2, 3}));
  EXPECT_EQ(Dst(line + "rule=integer_scale shift=2", data), (Values{-3, -2, -1, 0, 1, 2}));
}

TEST(RequantizationTest, FloatRuleWorksInF32) {
  // f32 drops the 1, which leaves the tie 2.5.
  EXPECT_EQ(Dst("output_stage src=1 dst_scale=16777216", {{"src", {0x2800001}}}), Values{2});
  // 5 * f32(0.1) is just above 0.5, and rounds to 0.5 in f32.
  EXPECT_EQ(Dst("output_stage src=1 src_scale=0.1", {{"src", {5}}}), Values{0});
  EXPECT_EQ(Dst("output_stage src=3 src_scale=3e38 dst_zero_point=1", {{"src", {-9, 0, 9}}}),
            (Values{-128, 1, 127}));
}

TEST(RequantizationTest, IntegerScaleMultipliesIn64BitsAndIgnoresTheZeroPoint) {
  EXPECT_EQ(Dst("output_stage dtype=s16 src=4 rule=integer_scale offset=2 multiplier=1073741824 "
                "shift=31 min=-900 dst_zero_point=7",
                {{"src", {1000, -5, INT32_MIN, INT32_MAX}}}),
            (Values{501, -2, -900, 32767}));
}

TEST(SamplingTest, SampledElementsEqualTheFullResult) {
  std::mt19937 random(1);
  for (const char* line : {
           "gemm a=3x1x9x7 b=2x9x15 c=7x1 bias=15 beta=2 transpose_a=1 activation=tanh",
           "gemm dtype=f16 a=3x20000 b=20000x37",  // Several panels of columns.
           "quantized_gemm a=5x9 b=2x9x3 b_scale=1,2,3 dst_dtype=s16 a_zero_point=3",
           "fully_connected src=3x2x5 weights=7x10 trained_layout=nchw",
           "conv2d layout=nchw src=2x3x7x6 weights=5x3x3x2 bias=5 pad=1 stride=2",
           "depthwise_conv2d dtype=s8 src=2x7x6x3 weights=1x3x2x6 depth_multiplier=2 pad=1",
           "transposed_conv2d src=2x4x5x6 weights=4x3x3x3 groups=2 stride=2,3",
           "conv3d layout=ncdhw src=2x4x3x5x4 weights=6x2x2x3x2 groups=2 pad=1",
           "pack_rhs src=2x9x11 h0=2 interleave=1",
           "output_stage src=4x3 bias=3 src_scale=1,2,3",
       }) {
    const Problem problem = TestProblem(line);
    const HostTensors inputs = Inputs(problem);
    const Expected full = Compute(problem, inputs).value();
    std::vector<int64_t> indices(40);
    for (int64_t& index : indices) index = static_cast<int64_t>(random() % full.elements.size());
    const Expected sample = ComputeAt(problem, inputs, indices).value();
    for (size_t i = 0; i < indices.size(); ++i) {
      ASSERT_EQ(sample.elements[i].value, full.elements[indices[i]].value) << line;
      ASSERT_EQ(sample.elements[i].magnitude, full.elements[indices[i]].magnitude) << line;
    }
  }
}

TEST(ReferenceTest, RefusesBadRequests) {
  const Problem problem = TestProblem("gemm a=2x3 b=3x2");
  HostTensors inputs = Inputs(problem);
  EXPECT_EQ(ComputeAt(problem, inputs, Dims{4}).status().message(),
            "gemm: index 4 is outside the 4 elements of dst");
  EXPECT_EQ(Compute(problem, inputs, "a").status().message(), "gemm: there is no output 'a'");
  inputs["b"] = HostTensor(DataType::kF16, {2, 3});
  EXPECT_EQ(Compute(problem, inputs).status().message(),
            "gemm: the data of b is f16 2x3, but the problem has f32 3x2");
  inputs.erase("b");
  EXPECT_EQ(Compute(problem, inputs).status().message(), "gemm: the data of b is missing");
}

}  // namespace
}  // namespace tessera::reference
