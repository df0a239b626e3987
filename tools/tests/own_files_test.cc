// A user's own files on the command line: --input, --output and --kernel.

#include <string>
#include <utility>
#include <vector>

#include "core/npy.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/tests/command_fixture.h"

namespace tessera {
namespace {

using ::testing::HasSubstr;

class OwnFilesTest : public CommandFixture {
 protected:
  void Save(const std::string& name, const std::vector<double>& values,
            DataType dtype = DataType::kF32) const {
    Write(name, FormatNpy(HostTensor(dtype, {2, 2}, values)));
  }

  // A kernel for `unary function=negate`.
  void WriteKernel(const std::string& body) const {
    Write("my.cl",
          "#pragma tessera require function == negate\n#pragma tessera global src_size\n"
          "kernel void f(global float* src, global float* dst) {\n"
          "  const int i = get_global_id(0);\n" +
              body + "\n}");
  }
};

TEST_F(OwnFilesTest, JudgesAnOutputWithNoDevice) {
  Save("x.npy", {0, 0, 1e30, 0});
  Save("right.npy", {0.5, 0.5, 1, 0});
  Save("wrong.npy", {0.5, 0.50001, 1, 0});
  EXPECT_THAT(Run("conform softmax --input src=x.npy --output dst=right.npy", 0, kNoDrivers),
              HasSubstr("1 passed"));
  const std::string text =
      Run("conform softmax --input x.npy --output wrong.npy --report r", 1, kNoDrivers);
  EXPECT_THAT(text, HasSubstr("the worst element is dst[0,1]"));
  EXPECT_THAT(text, HasSubstr("--input x.npy --output wrong.npy 'softmax dtype=f32 src=2x2'"));
  EXPECT_EQ(Read("r/failures/softmax_given/dst.expected.npy"), Read("right.npy"));
  EXPECT_THAT(Read("r/report.json"), HasSubstr("failed"));
  Run("report known-failures r --output known.txt", 0, kNoDrivers);
  EXPECT_THAT(Run("conform softmax --input x.npy --output wrong.npy --known-failures known.txt", 0,
                  kNoDrivers),
              HasSubstr("1 of the failures are known"));
}

TEST_F(OwnFilesTest, ALineThatDisagreesWithAFileIsAnError) {
  Save("x.npy", {1, 2, 3, 0.1});
  Save("half.npy", {1, 2, 3, 4}, DataType::kF16);
  const std::pair<const char*, const char*> rows[] = {
      {"softmax src=4 --input x.npy", "src in x.npy is 2x2, but the case has src=4"},
      {"softmax dtype=f32 --input half.npy", "is f16, but the case has dtype=f32"},
      {"softmax dtype=bf16 --input x.npy --output x.npy", "cannot hold its element 3"},
      {"softmax --input source=x.npy", "unknown input 'source'"},
      {"softmax --input absent.npy", "cannot read absent.npy"},
      {"gemm --input x.npy", "must be SLOT=FILE"},
      {"gemm b=2x2 --input a=x.npy --output x.npy", "add --input b=FILE"},
      {"reduce axes=0 --input x.npy --output x.npy", "dst in x.npy is 2x2, but the case has 2"}};
  for (const auto& [arguments, message] : rows)
    EXPECT_THAT(Refusal(std::string("conform ") + arguments, kNoDrivers), HasSubstr(message));
}

TEST_F(OwnFilesTest, AKernelMeetsTheGivenData) {
  WriteKernel("dst[i] = src[i] == 12345 ? 0 : -src[i];");
  Save("zeros.npy", {0, 0, 0, 0});
  Save("x.npy", {1, 2, 12345, 4});
  const std::string command = "conform unary function=negate --kernel my.cl --report r --input ";
  EXPECT_THAT(Run(command + "zeros.npy"), HasSubstr("1 passed"));
  EXPECT_THAT(Refusal(command + "x.npy --resume"), HasSubstr("--input data"));
  EXPECT_THAT(Run(command + "x.npy", 1), HasSubstr("dst[1,0]: it is 0, expected -12345"));
}

TEST_F(OwnFilesTest, AKernelSkipsWhatItCannotTakeAndItsBuildErrorShowsOnce) {
  const std::string command =
      "conform unary function=negate,abs src=1..3 --kernel my.cl --jobs 1 --report r";
  WriteKernel("dst[i] = -src[i];");
  EXPECT_THAT(Run(command), HasSubstr("3 passed, 0 failed, 3 skipped"));
  WriteKernel("dst[i] = src[i] * -1;");
  EXPECT_THAT(Refusal(command + " --resume"), HasSubstr("--kernel"));
  EXPECT_THAT(Refusal("conform --op gemm --kernel my.cl"), HasSubstr("unknown tensor 'src'"));
  EXPECT_THAT(Run("conform unary function=negate src=2 variant=all --kernel my.cl --list"),
              HasSubstr("variant=f\n"));
  WriteKernel("dst[i] = missing;");
  const std::string log = Refusal(command);
  EXPECT_THAT(log, HasSubstr("my.cl:5"));
  EXPECT_EQ(log.find("clBuildProgram"), log.rfind("clBuildProgram"));
}

TEST_F(OwnFilesTest, AKernelNeedNotReportBadIndices) {
  Write("my.cl", R"(#pragma tessera global dst_size
      kernel void f(global float* src, global long* indices, global float* dst, int src_size) {
        dst[get_global_id(0)] = src[(indices[get_global_id(0)] + src_size) % src_size];
      })");
  EXPECT_THAT(Run("conform gather src=5 indices=9 --kernel my.cl"), HasSubstr("1 passed"));
}

}  // namespace
}  // namespace tessera
