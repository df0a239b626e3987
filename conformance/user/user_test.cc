#include <array>
#include <fstream>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "cl/ops/registry.h"
#include "cl/plan/plan.h"
#include "cl/runtime/testing.h"
#include "conformance/check/check.h"
#include "conformance/check/given_data.h"
#include "conformance/user/kernel_file.h"
#include "conformance/user/kernel_text.h"
#include "conformance/user/registration.h"
#include "core/ops/matrix.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera::conformance {
namespace {

using reference::Tracked;
using reference::Values;

absl::StatusOr<Implementation> KernelOf(const std::string& text) {
  const std::string path = testing::TempDir() + "kernel.cl";
  std::ofstream(path) << text;
  return LoadKernel(path);
}

std::string Product(const std::string& pragmas = "", const std::string& more = "") {
  return pragmas + "\n#pragma tessera global n, m\n" +
         "kernel void f(global const T* A, global T* b, global T* dst, int M, int n, long k" +
         more + ") {}";
}

absl::StatusOr<Selection> SelectFor(const std::string& text, const std::string& line,
                                    const PlanOptions& options = {}) {
  TESSERA_ASSIGN_OR_RETURN(const Implementation kernel, KernelOf(text));
  return SelectVariant(TestContext().info(), Must(ParseCase(line)).problem, kernel, options);
}

constexpr char kGemm[] = "gemm a=2x3 b=3x4 ";

TEST(KernelFileTest, BindsByNameAndChoosesTheFirstLegalVariant) {
  const Selection selection = Must(SelectFor(
      Product("typedef unsigned int count;\n#pragma tessera tune W = 3, 2, 1 // A comment.\n"
              "#pragma tessera require n % W == 0\n#pragma tessera let lda = a_stride0\n"
              "#pragma tessera local W, \\\n 2\n/* #pragma tessera global 9 */",
              ", const count lda, float alpha"),
      kGemm + std::string("a_strides=7,1 alpha=0.5")));
  EXPECT_EQ(FormatVariant(selection.variant), "f:W=2");
  const Launch& launch = selection.recipe.launches.at(0);
  EXPECT_EQ(launch.window, Window::Of({4, 2}));
  EXPECT_EQ(launch.kernel.required_local_size, (std::array{2, 2, 1}));
  std::vector<ScalarValue> numbers;
  for (const KernelArgument& argument : launch.kernel.arguments) {
    if (argument.preset) numbers.push_back(*argument.preset);
  }
  EXPECT_EQ(numbers,
            (std::vector<ScalarValue>{int64_t{2}, int64_t{4}, int64_t{3}, int64_t{7}, 0.5}));
}

TEST(KernelFileTest, DeclinesWhatItDoesNotTake) {
  const std::pair<const char*, const char*> rows[] = {{"a_strides=4,1", "a_stride0"},
                                                      {"b_offset=1", "b_offset"},
                                                      {"bias=4", "bias"},
                                                      {"alpha=2", "alpha"},
                                                      {"b_storage=image2d", "b_storage"},
                                                      {"dtype=f16 dst_dtype=f32", "dst as f32"}};
  for (const auto& [words, reason] : rows)
    ExpectUnimplemented(SelectFor(Product(), kGemm + std::string(words)), reason);
  ExpectUnimplemented(SelectFor(Product(), "gemm a=1x2x3 b=1x3x4"), "batch");
  ExpectUnimplemented(SelectFor(Product("", ", global T* bias"), kGemm), "needs bias");
  ExpectUnimplemented(SelectFor(Product("#define T half"), kGemm), "a as f32");
  ExpectUnimplemented(SelectFor(Product("#pragma tessera require activation == relu|gelu"), kGemm),
                      "requires activation");
}

TEST(KernelFileTest, NamesEachMistake) {
  const std::pair<std::string, const char*> rows[] = {
      {"void f() {}", "no `kernel void"},
      {"kernel void f(global float* dst) {}", "#pragma tessera global"},
      {std::string("\xFF\xFEk\0", 4), "UTF-16"},
      {Product("kernel void g() {}"), "the kernels f, g"},
      {Product("#pragma tessera globl 1"), "kernel.cl:1: unknown pragma 'globl'; did you mean"},
      {Product("#pragma tessera local 4 4"), "a comma or an operator is missing"},
      {Product("#pragma tessera require n = 4"), "one comparison"},
      {Product("#pragma tessera require activation == rleu"), "did you mean 'relu'"},
      {Product("#pragma tessera let p = p + 1"), "not yet defined"},
      {Product("", ", float alfa"), "did you mean 'alpha'"},
      {Product("", ", global T* out"), "unknown tensor 'out'"},
      {Product("", ", size_t batch"), "batch must be"},
      {Product("", ", local float* tile"), "local memory"}};
  for (const auto& [text, message] : rows) ExpectInvalid(SelectFor(text, kGemm), message);
}

TEST(KernelFileTest, TuningKeysDoNotClash) {
  const std::string tune = "#pragma tessera tune W = 1, 2\n";
  const Implementation mine = Must(KernelOf(Product(tune)));
  Implementation unnamed = mine;
  unnamed.name = "";
  const Implementation other = Must(KernelOf(Product(tune, ", int batch")));
  const Implementation built_in = Must(FindImplementation(Gemm()));
  const DeviceInfo& device = TestContext().info();
  const Problem problem = Must(ParseCase(kGemm)).problem;
  TuningTable table;
  table.Set(TuningEntry::For(device, problem, {"native"}, &built_in));
  table.Set(TuningEntry::For(device, problem, {"f", {{"W", 2}}}, &mine));
  table = Must(TuningTable::Parse(table.Format()));
  EXPECT_EQ(table.Find(device, problem)->variant.family, "native");
  EXPECT_EQ(table.Find(device, problem, &other), nullptr);
  EXPECT_EQ(table.Find(device, problem, &unnamed), nullptr);
  const Selection tuned =
      Must(SelectFor("// A comment.\r\n" + Product(tune), kGemm, {.tuning = &table}));
  EXPECT_EQ(FormatVariant(tuned.variant), "f:W=2");
  // Stored files have the entries of kernels without a name under the plain key.
  table.Set(TuningEntry::For(device, problem, {"f", {{"W", 2}}}));
  EXPECT_NE(table.Find(device, problem, &unnamed), nullptr);
}

// dst[i] is the root of src[picks[i]].
struct PickRoot {
  static const Signature& signature() {
    static const Signature kSignature = {
        .name = "pick_root",
        .slots = {{"src"},
                  {.name = "picks", .implied_dtype = DataType::kS32},
                  {"dst", Slot::Role::kOutput}},
        .dtypes = {DataType::kF32}};
    return kSignature;
  }
  static void Visit(AttributeVisitor& /*visitor*/) {}
  static absl::StatusOr<TensorInfos> Outputs(const TensorInfos& tensors) {
    return TensorInfos{{"dst", TensorInfo(DataType::kF32, tensors.at("picks").shape)}};
  }
};

absl::Status PickRoots(const Problem& /*problem*/, const Values& inputs, Values& outputs) {
  std::vector<Tracked>& dst = outputs.at("dst");
  for (size_t i = 0; i < dst.size(); ++i)
    dst[i] = Sqrt(inputs.at("src").at(static_cast<size_t>(inputs.at("picks")[i].value)));
  return absl::OkStatus();
}

Implementation PickRootKernel(const std::string& factor) {
  return Must(
      KernelOf("#pragma tessera global dst_size\n"
               "kernel void f(global float* src, global int* picks, global float* dst) {\n"
               "  dst[get_global_id(0)] = sqrt(src[picks[get_global_id(0)]]) * " +
               factor + ";\n}"));
}

TEST(RegisterTest, ANewOperatorIsCheckedWithinItsDerivedBound) {
  ExpectInvalid(Register({.op = PickRoot()}), "needs a reference");
  ExpectInvalid(Register({.op = Gemm(), .reference = PickRoots}), "keep their own references");
  ExpectInvalid(Register({.op = Gemm(), .implementation = Implementation()}), "needs all of");
  const Registration registration = {
      .op = PickRoot(),
      .implementation = PickRootKernel("1"),
      .reference = PickRoots,
      .ranges = [](const Problem& problem) {
        return Ranges{{"src", {0.5, 9}}, {"picks", {0, problem.tensor("src").elements() - 1}}};
      }};
  Must(Register(registration));
  ExpectInvalid(Register(registration), "another operator has this name");

  const Case c = Must(ParseCase("pick_root src=50 picks=40"));
  const Result right = Check(TestContext(), c);
  EXPECT_EQ(right.outcome, Outcome::kPassed) << right.message;
  EXPECT_EQ(Check(TestContext(), c, PickRootKernel("1.000002f")).cause, Cause::kWrong);
  EXPECT_EQ(Check(TestContext(), Must(ParseCase("pick_root src=5 picks=4 src_offset=1"))).outcome,
            Outcome::kSkipped);

  const Problem one = Must(ParseCase("pick_root src=1 picks=1")).problem;
  const auto judge = [&](double pick) {
    const auto tensor = [](DataType dtype, double value) {
      return HostTensor(dtype, {1}, {&value, 1});
    };
    return CompareOutputs(
        one, {{"src", tensor(DataType::kF32, 4)}, {"picks", tensor(DataType::kS32, pick)}},
        {{"dst", tensor(DataType::kF32, 2)}});
  };
  EXPECT_EQ(Must(judge(0)).outcome, Outcome::kPassed);
  ExpectInvalid(judge(1), "pick_root's reference: it threw");
}

TEST(KernelText, NamesTheUsersLinesInALogThatDoesNot) {
  EXPECT_EQ(WithUsersLines("<kernel>:1:2: a\n<kernel>:4:9: b\n<kernel>:6:1: c",
                           "#define T float\n#line 1 \"my k.cl\"\n\nx\n#line 7 \"b.h\"\ny\n"),
            "<kernel>:1:2: a\nmy k.cl:2:9: b\nb.h:7:1: c");
}

}  // namespace
}  // namespace tessera::conformance
