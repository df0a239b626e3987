// Runs each example, and checks what it prints and what it links.

#include <cstdio>
#include <fstream>
#include <string>

#include "gd.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace {

std::string OutputOf(const std::string& command) {
  FILE* pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) return "(did not start)";
  std::string output;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) output += static_cast<char>(c);
  EXPECT_EQ(pclose(pipe), 0);
  return output;
}

// Which of these names a command prints, in either case.
std::string NamesIn(const std::string& command) {
  return OutputOf(command +
                  " | grep -oiE 'conv3d|winograd|fft|protobuf|eigen' | tr A-Z a-z | sort -u");
}

// The model averages each colour, and the picture is a green pixel between two red ones.
TEST(Examples, Classify) {
  const std::string labels = testing::TempDir() + "labels.txt";
  const std::string picture = testing::TempDir() + "picture.png";
  std::ofstream(labels) << "red\ngreen\nblue\n";
  gdImagePtr pixels = gdImageCreateTrueColor(3, 1);
  for (int x = 0; x < 3; ++x) gdImageSetPixel(pixels, x, 0, x == 1 ? 0x01ff01 : 0xff0101);
  ASSERT_EQ(gdImageFile(pixels, picture.c_str()), GD_TRUE);
  gdImageDestroy(pixels);
  const std::string model = "../onnx_testdata/files/data/node/test_globalaveragepool/model.onnx";
  const std::string classify = "examples/classify " + model + " " + labels + " ";
  EXPECT_EQ(OutputOf(classify + picture), " 97.5% green\n  1.4% blue\n  1.1% red\n");
  EXPECT_THAT(OutputOf("! " + classify + labels + " 2>&1"), testing::HasSubstr("image"));
}

TEST(Examples, Conv3d) { EXPECT_EQ(OutputOf("examples/conv3d"), "36 68\n"); }

TEST(Examples, Conv3dHoldsNoWinogradFftProtobufOrEigen) {
  EXPECT_EQ(NamesIn("cat examples/conv3d_deps"), "conv3d\n");
  EXPECT_EQ(NamesIn("nm --demangle examples/conv3d"), "conv3d\n");
}

TEST(Examples, TheSameSearchesFindWhatTheCommandHolds) {
  for (const char* listing : {"cat examples/tessera_deps", "nm --demangle tools/tessera"}) {
    const std::string names = NamesIn(listing);
    for (const char* name : {"winograd", "fft", "protobuf", "eigen"})
      EXPECT_THAT(names, testing::HasSubstr(name)) << listing;
  }
}

// The public headers are all that an example may include of Tessera's.
TEST(Examples, IncludeOnlyPublicHeaders) {
  EXPECT_EQ(
      OutputOf("cat examples/*.cc | grep -oE '^#include \"[a-z_]+' | cut -d'\"' -f2 | sort -u"),
      "absl\ngd\ntessera\n");
}

TEST(Examples, CustomKernel) {
  EXPECT_THAT(OutputOf("examples/custom_kernel"),
              testing::StartsWith("3 6 9 12 9 \n"
                                  "src=2x3x37: passed\n"
                                  "dtype=f16 src=2x3x37 src_strides=111,1,3: passed\n"
                                  "src=2x3x37: failed\n"
                                  "  blur: on "));
}

TEST(Examples, Int8Convolution) {
  EXPECT_EQ(OutputOf("examples/int8_convolution"), "2.5 2 3 2 4 2 4.5 2 \n1 0 1 0 1 0 1 0 \n");
}

TEST(Examples, OwnOperator) {
  const std::string tool = "examples/own_operator ";
  EXPECT_THAT(OutputOf(tool + "ops"), testing::HasSubstr("\nswiglu "));
  EXPECT_THAT(OutputOf(tool + "conform swiglu gate=RxC value=RxC R=3 C=5,7 beta=1,2 --jobs 1"),
              testing::EndsWith("4 passed, 0 failed, 0 skipped\n"));
  EXPECT_THAT(OutputOf(tool + "conform --op swiglu --list"), testing::HasSubstr("beta=1.702"));

  // This kernel forgets the last column, and only the user's own tool can show that again.
  const std::string kernel = testing::TempDir() + "short.cl";
  std::ofstream(kernel) << R"(#pragma tessera global dst_dim1 - dst_dim1 / 4, dst_dim0
      kernel void f(global float* gate, global float* value, global float* dst, int dst_dim1) {
        const int i = get_global_id(1) * dst_dim1 + get_global_id(0);
        dst[i] = gate[i] / (1 + exp(-gate[i])) * value[i];
      })";
  EXPECT_THAT(OutputOf("! " + tool + "conform swiglu gate=6x7 value=6x7 --kernel " + kernel),
              testing::ContainsRegex("shrinks to: .?examples/own_operator.* --kernel .*gate=1x4 "));
}

TEST(Examples, OwnGemm) {
  EXPECT_THAT(OutputOf("tools/tessera conform gemm m=1,3 n=2 k=5 alpha=2 dtype=f16,bf16 --jobs 1 "
                       "--kernel examples/own_gemm.cl --variant product:ROWS=2"),
              testing::EndsWith("4 passed, 0 failed, 0 skipped\n"));
}

TEST(Examples, OwnQueue) { EXPECT_EQ(OutputOf("examples/own_queue"), "1 0 3 -9\n0 5 0 -9\n"); }

TEST(Examples, PlanCase) {
  EXPECT_THAT(OutputOf("examples/plan_case 'softmax src=2x8'"),
              testing::StartsWith("softmax dtype=f32 src=2x8 variant=normalize"));
  EXPECT_THAT(OutputOf("examples/plan_case 'gemm a=2x2 b=2x2 variant=native:m0=1,n0=1,k0=1'"),
              testing::AllOf(testing::HasSubstr("variant=native:"), testing::HasSubstr("n0=1")));
  EXPECT_THAT(OutputOf("! examples/plan_case 'sofmax src=2x8' 2>&1"),
              testing::HasSubstr("softmax"));
}

TEST(Examples, Gemm) { EXPECT_EQ(OutputOf("examples/gemm"), "58 64\n139 154\n"); }

}  // namespace
