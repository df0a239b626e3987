#include "core/ops/case_line.h"

#include <algorithm>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/ops/testing.h"
#include "gtest/gtest.h"

namespace tessera {
namespace {

// Canonical lines that between them use every key.
constexpr const char* kLines[] = {
    "gemm dtype=f32 a=2x4x3 b=5x4 c=scalar bias=5 alpha=0.1 beta=-1e-20 transpose_a=1 "
    "transpose_b=1 "
    "activation=clamp activation_alpha=-inf activation_beta=6 precision=tf32 a_strides=40,1,5 "
    "a_offset=3 b_storage=image2d b_constant=1 c_alignment=4 dst_strides=30,10,2 dst_offset=1 "
    "variant=native:k0=4,m0=-2",
    "quantized_gemm dtype=u8 a=2x3x4 b=4x2 bias=2 a_as_3d=1 dst_depth=3 rule=fixed_point min=-5 "
    "max=90 a_scale=0.33333334 a_zero_point=200 b_dtype=s8 b_scale=0.5,1e-05 dst_dtype=s16 "
    "dst_scale=0.25 dst_zero_point=-3",
    "conv3d dtype=s8 src=1x4x3x3x3 weights=2x2x1x1x1 layout=ncdhw groups=2 "
    "variant=im2col.local:m=8",
    "matmul dtype=f16 a=3 b=0x3x4 activation=gelu precision=f16_accumulate variant=simple",
    "fully_connected dtype=s8 src=2x3x4 weights=12x5 bias=5 layout=nchw trained_layout=nhwc "
    "transpose_weights=1",
    "output_stage dtype=u8 src=2x3 bias=3 rule=integer_scale multiplier=7 shift=3 offset=-9",
    "pack_lhs dtype=bf16 src=5x7 m0=3 k0=2 v0=2 interleave=1 transpose=1",
    "pack_rhs dtype=s8 src=5x7 n0=16 h0=3 src_zero_point=4 dst_zero_point=4",
    "conv2d dtype=f16 src=1x2x9x9 weights=4x2x3x3 layout=nchw stride=2 pad=0,1,2,3 dilation=1,2 "
    "weights_storage=image1d",
};

TEST(CaseLineTest, CanonicalLinesRoundTrip) {
  for (const char* line : kLines) EXPECT_EQ(FormatCase(ParseCase(line).value()), line);
}

TEST(CaseLineTest, FillsAttributesAndTensors) {
  const Case parsed = ParseCase(kLines[0]).value();
  const Gemm& gemm = *parsed.problem.op().As<Gemm>();
  EXPECT_EQ(gemm.alpha, 0.1F);
  EXPECT_EQ(gemm.activation.kind, Activation::Kind::kClamp);
  EXPECT_EQ(gemm.precision, Precision::kTf32);
  EXPECT_EQ(parsed.problem.tensor("a").strides, (Dims{40, 1, 5}));
  EXPECT_EQ(parsed.problem.tensor("b").storage, Storage::kImage2d);
  EXPECT_EQ(parsed.problem.tensor("dst").offset, 1);
  EXPECT_EQ(parsed.variant, (Variant{"native", {{"k0", 4}, {"m0", -2}}}));
}

TEST(CaseLineTest, SpellingAndDefaultsDoNotChangeTheLine) {
  EXPECT_EQ(
      FormatProblem(TestProblem(" conv2d\tweights=4x3x3x2  pad=1,1,1,1 layout=nhwc dst=1x5x5x4 "
                                "src=1x5x5x2 src_strides=50x10x2x1 src_constant=false\r\n")),
      "conv2d dtype=f32 src=1x5x5x2 weights=4x3x3x2 pad=1");
}

TEST(CaseLineTest, WhatIsLeftOutTakesItsUsualValue) {
  const std::pair<std::string, const char*> cases[] = {
      {"unary src=1 function=selu", "alpha=1.6732632 beta=1.050701"},
      {"unary src=1 function=hard_sigmoid", "alpha=0.2 beta=0.5"},
      {"unary src=1 function=hard_sigmoid beta=0", "alpha=0.2 beta=0"},
      {"unary src=1 function=linear", "alpha=1"},
      {"unary src=1 function=elu", "alpha=1"},
      {"unary src=1 function=leaky_relu", "alpha=0.01"},
      {"unary src=1 function=leaky_relu alpha=0", "alpha=0"},
      {"unary src=1 function=clamp alpha=0", "alpha=0 beta=inf"},
      {"unary src=1 function=relu alpha=0 beta=0", "function=relu"},
      {"matmul a=1 b=1 activation=clamp activation_beta=6",
       "activation_alpha=-inf activation_beta=6"},
      {"gemm a=1x1 b=1x1 c=1", "beta=1"},
      {"gemm a=1x1 b=1x1 c=1 beta=0", "beta=0"},
      {"non_max_suppression scores=1x1x9 boxes=1x9x4", "max_boxes=9"},
      {"softmax dtype=u8 src=9 src_scale=0.1", "dst_scale=0.00390625"},
      {"softmax dtype=s8 src=9", "dst_scale=0.00390625 dst_zero_point=-128"},
      {"softmax dtype=s8 src=9 log=1", "dst_scale=0.0625 dst_zero_point=127"},
      {"softmax dtype=s8 src=9 dst_scale=1", "src=9 dst_scale=1"},
      {"unary dtype=u8 src=9 quantized=1 function=tanh", "dst_scale=0.0078125 dst_zero_point=128"},
      {"unary dtype=u8 src=9 quantized=1 function=exp", "dst_dtype=f32"},
      {"reduce dtype=u8 src=9 function=max src_scale=0.1 src_zero_point=3",
       "dst_scale=0.1 dst_zero_point=3"},
      {"reduce dtype=u8 src=9 function=max src_zero_point=3 dst_scale=1",
       "src_zero_point=3 dst_scale=1"},
      {"reduce dtype=u8 src=9", "dst_dtype=s64"},
      {"reduce dtype=u8 src=9 src_scale=0.1", "dst_dtype=f32"},
      {"reduce dtype=u8 src=9 dst_dtype=u8", "src=9 dst_scale=1"},
      {"layer_norm dtype=u8 src=9", "dst_dtype=f32"},
      {"lstm dtype=s8 src=1x1x1 weights=4x1 recurrence=4x1",
       "dst_scale=0.0078125 last_hidden_scale=0.0078125 last_cell_scale=0.00048828125"}};
  for (const auto& [line, ending] : cases) {
    const Problem problem = TestProblem(line);
    const std::string canonical = FormatProblem(problem);
    EXPECT_TRUE(absl::EndsWith(canonical, ending)) << line << " is " << canonical;
    EXPECT_EQ(FormatProblem(TestProblem(canonical)), canonical);
    EXPECT_TRUE(TestProblem(canonical).tensors() == problem.tensors()) << canonical;
  }
}

TEST(CaseLineTest, StructsHaveTheSameDefaults) {
  const auto line = [](const Unary& op) {
    return FormatProblem(Problem::Create(op, {{"src", TensorInfo(DataType::kF32, {1})}}).value());
  };
  using enum Unary::Function;
  EXPECT_EQ(line({kElu}), FormatProblem(TestProblem("unary src=1 function=elu")));
  EXPECT_EQ(line({.function = kClamp, .alpha = 0, .beta = 6}),
            "unary dtype=f32 src=1 function=clamp alpha=0 beta=6");
}

// Drops words, shuffles them and changes digits. Whatever is still valid must survive printing.
TEST(CaseLineTest, MutatedLinesAreRefusedOrRoundTrip) {
  std::mt19937 random(1);
  int accepted = 0;
  for (int i = 0; i < 4000; ++i) {
    std::vector<std::string> words = absl::StrSplit(kLines[random() % std::size(kLines)], ' ');
    std::shuffle(words.begin() + 1, words.end(), random);
    words.resize(words.size() - random() % 3);
    std::string line = absl::StrJoin(words, " ");
    for (char& letter : line) {
      if (letter >= '0' && letter <= '9' && random() % 16 == 0) letter = "012789-,x"[random() % 9];
    }
    const absl::StatusOr<Case> first = ParseCase(line);
    if (!first.ok()) {
      ASSERT_TRUE(absl::IsInvalidArgument(first.status())) << line;
      continue;
    }
    ++accepted;
    const absl::StatusOr<Case> second = ParseCase(FormatCase(*first));
    ASSERT_TRUE(second.ok()) << line;
    ASSERT_TRUE(second->problem.tensors() == first->problem.tensors()) << line;
    ASSERT_EQ(FormatCase(*second), FormatCase(*first));
  }
  EXPECT_GT(accepted, 500);
}

TEST(CaseLineTest, NamesTheMistake) {
  const std::pair<std::string, const char*> mistakes[] = {
      {" \n", "empty"},
      {"conv2 src=1", "unknown operator 'conv2'; did you mean 'conv2d'?"},
      {"telepathy", "expected one of gemm, "},
      {"gemm a=2x2 b=2x2 aplha=2", "gemm: unknown key 'aplha'; did you mean 'alpha'?"},
      {"conv2d src=1x1x1x1 wieghts=1x1x1x1", "did you mean 'weights'?"},
      {"gemm a=2x2 a=2x2", "'a' is given twice"},
      {"gemm a = 2x2", "'a' is not KEY=VALUE"},
      {"gemm dtype=fp32", "dtype: unknown type 'fp32'; did you mean 'f32'?"},
      {"gemm activation=ReLU", "activation: unknown value 'ReLU'; did you mean 'relu'?"},
      {"gemm a=2*3", "a: '2*3' is not a shape"},
      {"gemm alpha=", "alpha: '' is not an f32 number"},
      {"gemm alpha=1e60", "out of range"},
      {"gemm transpose_a=2", "'2' is not 0 or 1"},
      {"gemm a_zero_point=4294967296", "out of range for a 32-bit integer"},
      {"gemm a=2x2 b=2x2 bias_offset=1", "add bias=SHAPE"},
      {"conv2d pad=1,2", "pad takes 1 or 4 numbers, not 2"},
      {"gemm variant=im2col.", "'' is not a name"},
      {"gemm variant=", "'' is not a name"},
      {"gemm variant=tiled:m0", "'m0' is not KEY=INTEGER"},
      {"gemm variant=tiled:m0=1,m0=2", "'m0' is given twice"},
      {"gemm variant=tiled:m0=big", "'big' is not a 32-bit integer"},
      {"fill dst_dtype=s64 shape=2 value=9007199254740993", "would be rounded"},
      {std::string(kMaxCaseLineBytes + 1, 'a'), "the limit is 4194304"},
      {"gemm " + std::string(100000, 'a') + "=1", "aaa...'"},
  };
  for (const auto& [line, cause] : mistakes) {
    const absl::Status status = ParseCase(line).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status) && absl::StrContains(status.message(), cause))
        << cause << "\n"
        << status.ToString();
  }
}

}  // namespace
}  // namespace tessera
