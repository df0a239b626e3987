// .npy files, and the names of output files.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <optional>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/npy.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/io/output_paths.h"

namespace tessera {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsNan;
using enum DataType;

template <typename T>
std::string Bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::string Npy(const std::string& descr, const std::string& shape, const std::string& data,
                const std::string& fortran = "False", char version = 1) {
  const std::string header = absl::StrCat("{'descr': ", descr, ", 'fortran_order': ", fortran,
                                          ", 'shape': ", shape, ", }\n");
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return absl::StrCat("\x93NUMPY", std::string{version, 0}, length, header, data);
}

std::vector<double> Values(const std::string& file, DataType dtype) {
  const absl::StatusOr<HostTensor> tensor = ParseNpy(file, dtype);
  EXPECT_TRUE(tensor.ok()) << tensor.status();
  std::vector<double> values;
  for (int64_t i = 0; tensor.ok() && i < tensor->elements(); ++i) values.push_back(tensor->Get(i));
  return values;
}

std::string Error(const std::string& file, DataType dtype = kF32) {
  return ParseNpy(file, dtype).status().ToString();
}

TEST(Npy, ReadsEachVersion) {
  for (const char version : {1, 2, 3}) {
    EXPECT_THAT(Values(Npy("'<f4'", "(2,)", Bytes<float>({1.5, -2}), "False", version), kF32),
                ElementsAre(1.5, -2));
  }
  EXPECT_THAT(Error(Npy("'<f4'", "(0,)", "", "False", 4)), HasSubstr("version 4"));
}

TEST(Npy, ReadsFortranOrder) {
  const std::string file =
      Npy("'|u1'", "(2, 3, 2)", Bytes<uint8_t>({0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11}), "True");
  EXPECT_THAT(Values(file, kU8), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
  EXPECT_EQ(ParseNpy(file, kU8)->shape(), (Dims{2, 3, 2}));
}

TEST(Npy, ReadsBigEndian) {
  EXPECT_THAT(Values(Npy("'>i2'", "(2,)", "\x01\x02\xff\xfe"), kS16), ElementsAre(258, -2));
  EXPECT_THAT(Values(Npy("'>f4'", "(1,)", Bytes<uint8_t>({0x3f, 0xc0, 0, 0})), kF32),
              ElementsAre(1.5));
}

TEST(Npy, ReadsScalarsEmptyArraysBooleansAndPython2Shapes) {
  EXPECT_THAT(ParseNpy(Npy("'|u1'", "()", "a"), kU8).value().shape(), IsEmpty());
  EXPECT_EQ(ParseNpy(Npy("'<f8'", "(3, 0)", "", "True"), kF32).value().shape(), (Dims{3, 0}));
  EXPECT_THAT(Values(Npy("'|b1'", "(3L,)", Bytes<uint8_t>({0, 1, 255})), kBool),
              ElementsAre(0, 1, 1));
}

TEST(Npy, FloatsRoundButDoNotOverflow) {
  EXPECT_THAT(Values(Npy("'<f8'", "(3,)", Bytes<double>({0.1, -HUGE_VAL, std::nan("")})), kF32),
              ElementsAre(0.1F, -HUGE_VAL, IsNan()));
  EXPECT_THAT(Values(Npy("'<f2'", "(1,)", Bytes<uint16_t>({0x3e00})), kBF16), ElementsAre(1.5));
  EXPECT_THAT(Error(Npy("'<f8'", "(2,)", Bytes<double>({0, 1e300}))),
              HasSubstr("element 1 is 1e+300, which f32 cannot hold"));
}

TEST(Npy, IntegersConvertOnlyExactly) {
  EXPECT_THAT(Values(Npy("'<i4'", "(2,)", Bytes<int32_t>({INT32_MIN, 7})), kS64),
              ElementsAre(INT32_MIN, 7));
  const std::string largest = Bytes<int64_t>({INT64_MAX});
  EXPECT_TRUE(FormatNpy(ParseNpy(Npy("'<u8'", "()", largest), kS64).value()).ends_with(largest));
  for (const DataType dtype : {kS32, kF32, kBool}) {
    EXPECT_THAT(Error(Npy("'<i8'", "()", largest), dtype), HasSubstr("is 9223372036854775807"));
  }
  EXPECT_THAT(Error(Npy("'|i1'", "()", "\xff"), kU64), HasSubstr("is -1"));
  EXPECT_THAT(Error(Npy("'|u1'", "()", "\x80"), kS8), HasSubstr("is 128"));
  EXPECT_THAT(Error(Npy("'<f4'", "()", Bytes<float>({0.5})), kS32), HasSubstr("is 0.5"));
  EXPECT_THAT(Error(Npy("'<f4'", "()", Bytes<float>({std::nanf("")})), kS32), HasSubstr("is nan"));
}

TEST(Npy, RefusalsNameTheCause) {
  EXPECT_THAT(Error(Npy("'|O'", "(1,)", "")), HasSubstr("Python objects"));
  EXPECT_THAT(Error(Npy("[('a', '<f4')]", "(1,)", "")), HasSubstr("structured"));
  EXPECT_THAT(Error(Npy("'<c8'", "(1,)", "")), HasSubstr("complex"));
  EXPECT_THAT(Error(Npy("'<U3'", "(1,)", "")), HasSubstr("strings"));
  EXPECT_THAT(Error(Npy("'<f4'", "(-1,)", "")), HasSubstr("the shape is (-1,)"));
  EXPECT_THAT(Error(Npy("'|u1'", "(1,)", "ab")), HasSubstr("more than one array"));
  EXPECT_THAT(Error("PK\x03\x04"), HasSubstr(".npz"));
  EXPECT_THAT(Error("1,2,3\n"), HasSubstr("not a .npy file"));
}

TEST(Npy, SizesAreCheckedBeforeAllocating) {
  EXPECT_THAT(Error(Npy("'<f4'", "(1000000, 1000000000)", "")), HasSubstr("truncated"));
  EXPECT_THAT(Error(Npy("'<f4'", "(0, 4294967296, 4294967296)", "")), HasSubstr("too large"));
  const std::string file = FormatNpy(HostTensor(kF32, {2}));
  for (size_t size = 6; size < file.size(); ++size)
    EXPECT_THAT(Error(file.substr(0, size)), HasSubstr("truncated"));
}

TEST(Npy, AStreamOfUnknownSizeIsReadInChunksAndChecked) {
  std::vector<int32_t> values(3 * 30000);
  std::iota(values.begin(), values.end(), 0);
  const std::string file = Npy("'<i4'", "(3, 30000)", Bytes(values), "True");
  const auto read = [](const std::string& text) {
    std::istringstream stream(text);
    return ReadNpy(stream, std::nullopt, kS64);
  };
  const HostTensor tensor = read(file).value();
  for (const int i : values) ASSERT_EQ(tensor.Get(i), i % 30000 * 3 + i / 30000);
  EXPECT_THAT(read(file + "x").status().ToString(), HasSubstr("more than one array"));
  EXPECT_THAT(read(file.substr(0, file.size() - 1)).status().ToString(), HasSubstr("truncated"));
}

TEST(Npy, WritesWhatNumPyWrites) {
  const std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  EXPECT_EQ(FormatNpy(HostTensor(kS16, {2}, std::vector<double>{1, -1})),
            absl::StrCat("\x93NUMPY", std::string{1, 0, 118, 0}, header,
                         std::string(117 - header.size(), ' '), "\n", Bytes<int16_t>({1, -1})));
}

TEST(Npy, EveryTypeSurvivesARoundTrip) {
  std::mt19937 random(1);
  for (const DataType dtype :
       {kBool, kU8, kS8, kU16, kS16, kU32, kS32, kU64, kS64, kF16, kBF16, kF32}) {
    for (const Dims& shape : {Dims{}, Dims{0}, Dims{5}, Dims{2, 1, 3}}) {
      HostTensor tensor(dtype, shape);
      for (int64_t i = 0; i < tensor.elements(); ++i)
        tensor.Set(i, std::normal_distribution(0.0, 100.0)(random));
      const HostTensor read = ParseNpy(FormatNpy(tensor), dtype).value();
      EXPECT_EQ(read.shape(), shape);
      EXPECT_TRUE(std::ranges::equal(read.bytes(), tensor.bytes())) << NameOf(dtype);
    }
  }
}

TEST(OutputPaths, AreSafeAndDistinct) {
  const std::vector<std::string> names = {"a/b",     "a_b", "A_B", "../up",
                                          "/root:0", "",    "-f",  std::string(300, 'x')};
  EXPECT_THAT(OutputPaths(names, "out", "npy", {}),
              ElementsAre("out/a_b_2.npy", "out/a_b.npy", "out/A_B_3.npy", "out/_.._up.npy",
                          "out/_root_0.npy", "out/_.npy", "out/_-f.npy",
                          "out/" + std::string(200, 'x') + ".npy"));
}

TEST(OutputPaths, AvoidLinksAndTheFilesToKeep) {
  const std::string out = testing::TempDir() + "output_paths/";
  std::filesystem::create_directory(out);
  std::ofstream(out + "x.npy") << "input";
  std::filesystem::create_hard_link(out + "x.npy", out + "hard.npy");
  std::filesystem::create_symlink("../elsewhere", out + "soft.npy");
  const std::vector<std::string> names = {"x", "hard", "soft", "later"};
  const std::vector<std::string> keep = {out + "./x.npy", out + "./later.npy"};
  EXPECT_THAT(
      OutputPaths(names, out, "npy", keep),
      ElementsAre(out + "x_2.npy", out + "hard_2.npy", out + "soft_2.npy", out + "later_2.npy"));
}

}  // namespace
}  // namespace tessera
