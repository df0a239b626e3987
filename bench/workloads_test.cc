#include "bench/workloads.h"

#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "bench/operation_count.h"
#include "core/ops/case_line.h"
#include "core/ops/known_operators.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr char kConvolutionHeader[] =
    "name,batch,size,in_channels,out_channels,kernel,stride,pad,dilation,groups\n";

// Each row as "name: line", "name: reason", or the one error.
std::vector<std::string> Read(const std::string& csv, DataType dtype = DataType::kF16) {
  const absl::StatusOr<std::vector<Workload>> workloads = ParseWorkloads(csv, dtype);
  if (!workloads.ok()) return {workloads.status().ToString()};
  std::vector<std::string> rows;
  for (const auto& [name, line] : *workloads) {
    rows.push_back(absl::StrCat(name, ": ", line.ok() ? *line : line.status().ToString()));
  }
  return rows;
}

double Operations(const std::string& line) {
  return OperationCount(ParseCase(line).value().problem);
}

TEST(Workloads, GemmRowsTransposeBAndAreNotConstant) {
  EXPECT_THAT(Read("name,batch,m,n,k\none,1,2,3,4\nmany,5,2,3,4\n"),
              ElementsAre("one: gemm dtype=f16 transpose_b=1 a=2x4 b=3x4",
                          "many: gemm dtype=f16 transpose_b=1 a=5x2x4 b=5x3x4"));
  EXPECT_THAT(Read("name,batch,m,n,k\none,1,2,3,4\n", DataType::kS8),
              ElementsAre("one: quantized_gemm dtype=s8 transpose_b=1 a=2x4 b=3x4"));
}

TEST(Workloads, ConvolutionRowsAreChannelsLastWithConstantWeights) {
  EXPECT_THAT(Read(absl::StrCat(kConvolutionHeader, "c,2,20x30,4,8,3,5,0,6,1")),
              ElementsAre("c: conv2d dtype=f16 src=2x20x30x4 weights=8x3x3x4 stride=5 pad=0 "
                          "dilation=6 groups=1 weights_constant=1"));
}

TEST(Workloads, GroupsAndSizeChooseTheOperator) {
  EXPECT_THAT(
      Read(absl::StrCat(kConvolutionHeader, "g,1,8x8,4,6,3,1,1,1,2\nd,1,8x8,4,8,3,1,1,1,4\n",
                        "v,1,7x8x9,4,8,3,1,1,1,4\nmono,1,8x8,1,8,3,1,1,1,1")),
      ElementsAre(HasSubstr("g: conv2d dtype=f16 src=1x8x8x4 weights=6x3x3x2"),
                  HasSubstr("d: depthwise_conv2d dtype=f16 src=1x8x8x4 weights=1x3x3x8 stride=1 "
                            "pad=1 dilation=1 depth_multiplier=2"),
                  HasSubstr("v: conv3d dtype=f16 src=1x7x8x9x4 weights=8x3x3x3x1"),
                  HasSubstr("mono: conv2d")));
}

TEST(Workloads, QuantizedConvolutionsKeepTheirTypeAndOtherTypesKeepTheirNames) {
  const std::string table = absl::StrCat(kConvolutionHeader, "c,1,8x8,4,4,3,1,1,1,1");
  EXPECT_THAT(Read(table, DataType::kS8), ElementsAre(HasSubstr("dst_dtype=s8 dst_scale=768")));
  EXPECT_THAT(Read(table, DataType::kS32),
              ElementsAre("c: UNIMPLEMENTED: convolutions do not take s32"));
}

TEST(Workloads, SpreadsheetsReadLikeCleanFiles) {
  for (const char* csv : {
           "name,batch,m,n,k\r\nx,1,2,3,4\r\n",
           "name,batch,m,n,k\rx,1,2,3,4\r",
           "name;batch;m;n;k\nx;1;2;3;4\n",
           "name\tbatch\tm\tn\tk\nx\t1\t2\t3\t4\n",
           "name|batch|m|n|k\nx|1|2|3|4\n",
           "sep=;\r\nname;batch;m;n;k\r\n;;;;\r\nx;1,0;2,00;3;4\r\n",
           "\"name\";\"batch\";m;n;k;note\n\"x\";1;2;3;4;a, b\n",
           "name,batch,m,n,k\n x\u00a0, \"1\" ,\u00a02,3,4\n",
           "My layers,,,,\n# exported today\nname,batch,m,n,k\nx,1.0,2E+00,3,4\n",
           "Name, Batch ,M,N,K\nx, 1, 2, 3, 4",
           "\n,,,,\nname,batch,m,n,k\n\n,,,,\nx,1,2,3,4\n\n",
           "\"name\",\"batch\",\"m\",\"n\",\"k\"\n\"x\",\"1\",\"2\",\"3\",\"4\"\n",
           "k,n,m,note,batch,name,\n4,3,2,\"a, \"\"b\"\"\nc\",1,x,\n",
       }) {
    EXPECT_THAT(Read(csv), ElementsAre("x: gemm dtype=f16 transpose_b=1 a=2x4 b=3x4")) << csv;
  }
}

TEST(Workloads, CellsMayBeWrittenAsSpreadsheetsShowThem) {
  for (const char* m : {"\"1,024\"", "\"1,024.00\"", "1 024", "1\u202f024", "1'024", "1.024E+03"}) {
    EXPECT_THAT(Read(absl::StrCat("name,batch,m,n,k\nx,1,", m, ",3,4")),
                ElementsAre(HasSubstr(" a=1024x4 ")))
        << m;
  }
  EXPECT_THAT(Read("name,batch,m,n,k\n\"a \"\"b\"\",\r\nc\",1,\"1,000,000\",3,4"),
              ElementsAre("a \"b\", c: gemm dtype=f16 transpose_b=1 a=1000000x4 b=3x4"));
  EXPECT_THAT(Read("Name,Batch,Size,In Channels,Out-channels,Kernel,Stride,Pad,Dilation,Groups\n"
                   "c,1,8 X 9,4,4,3,1,0,1,1\nd,1,8\u00d79,4,4,3,1,0,1,1"),
              ElementsAre(HasSubstr("src=1x8x9x4"), HasSubstr("src=1x8x9x4")));
}

TEST(Workloads, ErrorsNameTheRowAndTheCause) {
  const std::string header = "name,batch,m,n,k\r\n";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "the table is empty"},
      {header, "no rows"},
      {"name:batch:m:n:k\nx:1:2:3:4\n", "row 1 has ':' between its cells"},
      {"Layers\nname  batch m n k\nx     1     2 3 4\n", "row 2 has ' ' between its cells"},
      {"\nx,1,2,3,4\n", "the first row is 'x,1,2,3,4'"},
      {"name;batch;m;n\nx;1;2;3\n", "row 1 lacks or repeats k;"},
      {"5\" layers\n" + header + "x,1,2,3,4", "row 1: a quote is misplaced"},
      {"name,batch,m,n,k,note\nx,1,2,3,4,5\"\ny,1,2,3,4,7\"", "row 2: a quote is misplaced"},
      {"name;batch;m;n;k\nx;1;1,024;3;4", "row 2: m is '1,024'"},
      {"name;batch;m;n;k\nx;1;1.024;3;4", "row 2: m is '1.024'"},
      {header + "x,1,\"2,000\",3,4", "row 2: m is '2,000'"},
      {header + "x,1,\"0,125\",3,4", "row 2: m is '0,125'"},
      {header + "x,1,2 3,3,4", "row 2: m is '2 3'"},
      {header + "x,1,2.000,3,4", "row 2: m is '2.000'"},
      {header + "x,1,nan,3,4", "row 2: m is 'nan'"},
      {"name,batch,m,n,k,m\nx,1,2,3,4,5\n", "row 1 lacks or repeats m;"},
      {"Layers\nname,batch,m,n\nx,1,2,3\n", "row 2 lacks or repeats k;"},
      {header + "x,1,2,3,4\nTotal,1,2,3,4", "row 3: it looks like the sum"},
      {header + "\r\nx,1,2.5,3,4", "row 3: m is '2.5'"},
      {header + "x,1,2,-3,4", "row 2: n is '-3'"},
      {header + "x,1,2,3", "row 2: k is ''"},
      {header + "x,1,4,096,3,4", "row 2: it has 6 cells"},
      {header + "caf\u00e9,1,2,3,4\ncaf\xe9,1,2,3,4", "row 3: its name, 'caf\\xe9', is not UTF-8"},
      {header + ",1,2,3,4", "row 2: its name is empty"},
      {header + "\"x,1,2,3,4", "row 2: a quote is misplaced"},
      {absl::StrCat(kConvolutionHeader, "c,1,8,4,4,3,1,1,1,1"), "row 2: size is '8'"},
      {absl::StrCat(kConvolutionHeader, "c,1,8x8,4,6,3,1,1,1,4"), "row 2: groups is 4"},
  };
  for (const auto& [csv, message] : cases) {
    EXPECT_THAT(Read(csv), ElementsAre(HasSubstr(message))) << csv;
  }
}

TEST(OperationCount, IsTwoForEachProduct) {
  EXPECT_EQ(Operations("gemm a=7x2x3 b=3x5"), 2 * 7 * 2 * 3 * 5);
  EXPECT_EQ(Operations("quantized_gemm dtype=s8 transpose_a=1 a=3x2 b=3x5"), 2 * 2 * 3 * 5);
  EXPECT_EQ(Operations("matmul a=3 b=3x5"), 2 * 3 * 5);
  EXPECT_EQ(Operations("fully_connected src=2x3 weights=5x3"), 2 * 2 * 3 * 5);
  EXPECT_EQ(Operations("conv2d src=1x8x8x2 weights=5x3x3x2"), 2 * 6 * 6 * 5 * 3 * 3 * 2);
  EXPECT_EQ(Operations("conv3d src=1x4x4x4x6 weights=4x3x3x3x3 groups=2"), 2 * 8 * 4 * 27 * 3);
  EXPECT_EQ(Operations("depthwise_conv2d src=1x8x8x2 weights=1x3x3x2"), 2 * 6 * 6 * 2 * 3 * 3);
  EXPECT_EQ(Operations("transposed_conv2d src=1x4x4x2 weights=5x3x3x2 stride=2"),
            2 * 4 * 4 * 5 * 3 * 3 * 2);
  const std::string attention = "attention query=2x4x3x8 key=2x2x5x8 value=2x2x5x6";
  EXPECT_EQ(Operations(attention), 2 * 2 * 4 * 3 * 5 * (8 + 6));
  EXPECT_EQ(Operations(attention + " causal=1"), 2 * 4 * 3 * 5 * (8 + 6));
}

TEST(BandwidthCases, AreValidAndTooLargeForACache) {
  std::ifstream file("bench/bandwidth.cases");
  int count = 0;
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || line.front() == '#') continue;
    const absl::StatusOr<Case> c = ParseCase(line);
    ASSERT_TRUE(c.ok()) << line << ": " << c.status();
    int64_t bytes = 0;
    for (const std::string& slot : c->problem.inputs())
      bytes += c->problem.tensor(slot).elements() * SizeOf(c->problem.tensor(slot).dtype);
    EXPECT_GE(bytes, 256 << 20) << line;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace tessera
