// The subcommands that work on ONNX models.

#include <cmath>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/npy.h"
#include "gmock/gmock.h"
#include "graph/import/onnx/reader/model.h"
#include "gtest/gtest.h"
#include "nlohmann/json.hpp"
#include "tools/tests/command_fixture.h"

namespace tessera {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;

constexpr char kRunSub[] = "run sub/model.onnx --input x=x.npy --input y=y.npy ";

class ModelCommandTest : public CommandFixture {
 protected:
  void SetUp() override {
    CommandFixture::SetUp();
    Copy("node/test_sub_example", "sub");  // z = x - y, of three elements.
    WriteNpy("x.npy", DataType::kF32, {2049, 2, 3});
    WriteNpy("y.npy", DataType::kS32, {0, 4, -1});
  }

  void Copy(const std::string& test, const std::string& name) const {
    std::filesystem::create_directories(directory_ + name + "/test_data_set_0");
    const std::filesystem::path from = OnnxData(test);
    for (const auto& entry : std::filesystem::recursive_directory_iterator(from)) {
      if (!entry.is_regular_file()) continue;
      std::ofstream((directory_ + name) / entry.path().lexically_relative(from))
          << std::ifstream(entry.path()).rdbuf();
    }
  }

  void WriteNpy(const std::string& name, DataType dtype, const std::vector<double>& values) const {
    Write(name, FormatNpy(HostTensor(dtype, {std::ssize(values)}, values)));
  }

  void ExpectNpy(const std::string& name, const std::vector<double>& values) const {
    EXPECT_EQ(Read(name), FormatNpy(HostTensor(DataType::kF32, {std::ssize(values)}, values)));
  }
};

TEST_F(ModelCommandTest, RunWritesItsOutputsInTheirOwnType) {
  EXPECT_EQ(Run(absl::StrCat(kRunSub, "--output-dir a/b")), "z: f32 3 -> a/b/z.npy\n");
  ExpectNpy("a/b/z.npy", {2049, -2, 4});
  Run(absl::StrCat(kRunSub, "--output-dir a/b --dtype f16 --no-optimize"));
  ExpectNpy("a/b/z.npy", {2048, -2, 4});
}

TEST_F(ModelCommandTest, RunReplacesNoFileThatItDidNotWrite) {
  for (const char* flag : {"--output-dir .", "--dot z.npy", "--trace z.npy"}) {
    Write("z.npy", Read("x.npy"));
    EXPECT_THAT(Refusal(absl::StrCat(kRunSub, flag)), HasSubstr("z.npy"));
    EXPECT_EQ(Read("z.npy"), Read("x.npy"));
  }
  WriteNpy("z.npy", DataType::kF32, {2049, -2, 4});
  for (int i = 0; i < 2; ++i) Run(absl::StrCat(kRunSub, "--output-dir . --dot g --trace t"));
}

TEST_F(ModelCommandTest, RunReadsTheProtosThatItWritesAndSparesItsInputs) {
  Run(absl::StrCat(kRunSub, "--output-dir . --output-format pb"));
  Write("z.npy", Read("y.npy"));
  EXPECT_THAT(Run("run sub/model.onnx --input x=z.pb --input y=z.npy --output-dir ."),
              HasSubstr("z_2.npy"));
  ExpectNpy("z_2.npy", {2049, -6, 5});
  EXPECT_EQ(Read("z.npy"), Read("y.npy"));
}

// OpenCL's own division need not be, and models round quotients.
TEST_F(ModelCommandTest, DivisionIsCorrectlyRounded) {
  Copy("node/test_div", "div");
  HostTensor x(DataType::kF32, {3, 4, 5});
  HostTensor y = x;
  HostTensor z = x;
  for (int i = 0; i < x.elements(); ++i) {
    y.Set(i, std::pow(-1.7, i - 30));
    x.Set(i, y.Get(i) * (i - 20.5));
    z.Set(i, x.Get(i) / y.Get(i));
  }
  Write("x.npy", FormatNpy(x));
  Write("y.npy", FormatNpy(y));
  Run("run div/model.onnx --input x=x.npy --input y=y.npy --output-dir .");
  EXPECT_EQ(Read("z.npy"), FormatNpy(z));
}

TEST_F(ModelCommandTest, RunProfilesTracesAndDraws) {
  EXPECT_THAT(Run(absl::StrCat(kRunSub, "--profile --trace t.json --dot g.dot")),
              AllOf(HasSubstr("100.0%"), HasSubstr("in 1 steps and 1 kernels")));
  const nlohmann::json events = nlohmann::json::parse(Read("t.json")).at("traceEvents");
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[1]["ph"], "X");
  EXPECT_EQ(events[1]["cat"], "kernel");
  EXPECT_EQ(events[1]["dur"], events[0]["dur"]);
  EXPECT_THAT(Read("g.dot"), HasSubstr("digraph"));

  Run(absl::StrCat(kRunSub, "--trace t.json --dot g.dot"));
  EXPECT_EQ(Run("bench sub/model.onnx --list"), "binary dtype=f32 a=3 b=3 function=subtract\n");
  Run("conform sub/model.onnx --report r");
  Write("mine.json", "[\n {\n  \"name\": \"mine\"\n }\n]");
  Write("mine.dot", Read("g.dot"));
  Write("g.dot", Read("g.dot") + "// My notes");
  for (const std::string file : {"r/report.json", "mine.json", "mine.dot", "g.dot", "t.json"}) {
    const std::string before = Read(file);
    for (const std::string& command :
         {absl::StrCat(kRunSub, "--dot "), std::string("bench sub/model.onnx --json ")})
      EXPECT_THAT(Refusal(command + file), HasSubstr(file + ", which is not sealed"));
    EXPECT_EQ(Read(file), before);
  }
}

TEST_F(ModelCommandTest, RunRefusesBadInput) {
  WriteNpy("short.npy", DataType::kF32, {1, 2});
  Write("cut.npy", Read("x.npy").substr(0, 130));
  Write("text.onnx", "This is not a model.\n");
  Copy("node/test_det_2d", "det");
  const std::string run = "run sub/model.onnx --input x=x.npy ";
  EXPECT_THAT(Refusal(run), HasSubstr("--input y=FILE"));
  EXPECT_THAT(Refusal(run + "--input Y=y.npy"), HasSubstr("did you mean 'y'?"));
  EXPECT_THAT(Refusal(run + "--input y.npy"), HasSubstr("inputs are x, y"));
  EXPECT_THAT(Refusal(run + "--input x=y.npy"), HasSubstr("'x' twice"));
  EXPECT_THAT(Refusal(run + "--input y=none.npy"), HasSubstr("none.npy: No such file"));
  EXPECT_THAT(Refusal(run + "--input y=cut.npy"), HasSubstr("cut.npy: it is truncated"));
  EXPECT_THAT(Refusal(run + "--input y=short.npy"), HasSubstr("'y'"));
  EXPECT_THAT(Refusal(absl::StrCat(kRunSub, "--dot ./x.npy")), HasSubstr("overwrite x.npy"));
  EXPECT_THAT(Refusal(absl::StrCat(kRunSub, "--output-dir x.npy")), HasSubstr("--output-dir"));
  EXPECT_THAT(Refusal("run text.onnx"), HasSubstr("text.onnx"));
  EXPECT_THAT(Refusal("run det/model.onnx"), HasSubstr("Det"));
}

TEST_F(ModelCommandTest, BenchVerifiesEachTypeUnlessToldNotTo) {
  Run("bench sub/model.onnx --input x=x.npy --dtype f32,f16 --samples 3 --json b.json");
  const nlohmann::json results = nlohmann::json::parse(Read("b.json"));
  ASSERT_EQ(results.size(), 2);
  EXPECT_EQ(results[0]["kernel_count"], 1);
  EXPECT_EQ(results[1]["dtype"], "f16");
  for (const nlohmann::json& result : results) {
    EXPECT_EQ(result.at("name"), "sub/model.onnx");
    EXPECT_EQ(result.at("variant"), "optimized");
    EXPECT_EQ(result.at("verified"), true);
    EXPECT_EQ(result.at("samples"), 3);
    EXPECT_GT(result.at("median_us"), 0);
  }
  Run("bench sub/model.onnx --no-verify --samples 1 --json b.json");
  EXPECT_EQ(nlohmann::json::parse(Read("b.json")).at(0).at("verified"), false);
}

TEST_F(ModelCommandTest, ConformReportsEachStepAndOutput) {
  EXPECT_THAT(Run("conform sub/model.onnx --input x=x.npy --report r"),
              AllOf(HasSubstr("output 'z': the relative error is 0,"),
                    EndsWith("\n2 passed, 0 failed, 0 skipped\n")));
  const nlohmann::json report = nlohmann::json::parse(Read("r/report.json"));
  EXPECT_EQ(report.at("model"), "sub/model.onnx");
  EXPECT_EQ(report.at("results").at(0).at("op"), "binary");
  EXPECT_EQ(report.at("results").at(1).at("relative_error"), 0);
  EXPECT_THAT(Read("r/index.html"), HasSubstr(R"("Model":"sub/model.onnx")"));
  EXPECT_THAT(Run("conform sub/model.onnx --dtype f16"), HasSubstr(" 0 failed, 0 skipped\n"));
}

TEST_F(ModelCommandTest, ConformHoldsF16ToTheResultsOfF32) {
  Copy("node/test_neg_example", "neg");
  WriteNpy("lr=1.npy", DataType::kF32, {1e5, 2});
  Run("conform neg/model.onnx --input lr=1.npy");
  EXPECT_THAT(Run("conform neg/model.onnx --input lr=1.npy --dtype f16 --no-optimize", 1),
              HasSubstr("overflows f16"));
  EXPECT_THAT(Refusal("run neg/model.onnx --input lr=1.npy --dtype f16 --no-optimize"),
              HasSubstr("overflows f16"));
}

TEST_F(ModelCommandTest, ConformSweepsGraphs) {
  EXPECT_THAT(Run("conform --graphs 0s --seed 3 --report r"),
              EndsWith("\n1 passed, 0 failed, 0 skipped\n"));
  EXPECT_EQ(nlohmann::json::parse(Read("r/report.json")).at("results").at(0).at("name"), "graph 3");
  EXPECT_THAT(Refusal("conform --graphs 0s --op gemm"), HasSubstr("not for graphs"));
  EXPECT_THAT(Refusal("conform sub/model.onnx --graphs 0s"), HasSubstr("is for graphs"));
}

TEST_F(ModelCommandTest, ConformRefusesBadInput) {
  EXPECT_THAT(Refusal("conform none.onnx"), HasSubstr("No such file"));
  EXPECT_THAT(Refusal("conform sub/model.onnx --dtype f32,f16"), HasSubstr("one type"));
  EXPECT_THAT(Refusal("conform sub/model.onnx --op gemm"), HasSubstr("not for a model"));
  EXPECT_THAT(Refusal("conform sub/model.onnx --report x.npy"), HasSubstr("--report x.npy"));
  EXPECT_THAT(Refusal("conform --input x.npy"), HasSubstr("is for cases or a model"));
}

TEST_F(ModelCommandTest, BenchBindsSymbolicDimensions) {
  // A protobuf field of fewer than 128 bytes.
  const auto field = [](int number, const std::string& bytes) {
    return std::string{static_cast<char>(number * 8 + 2), static_cast<char>(bytes.size())} + bytes;
  };
  const std::string floats_by_n =
      field(2, field(1, "\x08\x01" + field(2, field(1, field(2, "n")))));
  const std::string graph = field(1, field(1, "x") + field(2, "y") + field(4, "Relu")) +
                            field(11, field(1, "x") + floats_by_n) +
                            field(12, field(1, "y") + floats_by_n);
  Write("relu.onnx", "\x08\x07" + field(7, graph) + field(8, "\x10\x0d"));  // IR 7, opset 13.

  Run("bench relu.onnx --dim n=7 --samples 1 --json b.json");
  EXPECT_EQ(nlohmann::json::parse(Read("b.json")).at(0).at("inputs").dump(), R"({"x":[7]})");
  EXPECT_THAT(Run("bench relu.onnx --dim n=0 --samples 1"), HasSubstr(" 0 kernels"));
  EXPECT_THAT(Refusal("bench relu.onnx --dim n=-1"), HasSubstr("from 0 up"));
  EXPECT_THAT(Refusal("bench relu.onnx --dim N=7"), HasSubstr("did you mean 'n'?"));
  EXPECT_THAT(Refusal("bench relu.onnx"), HasSubstr("--dim n=N"));
  EXPECT_THAT(Refusal("bench relu.onnx --dim n=7 --input x.npy"), HasSubstr("makes it 3"));
  EXPECT_THAT(Refusal("bench relu.onnx --dim n=9000000000000000000"), HasSubstr("too large"));
}

TEST_F(ModelCommandTest, ARandomIntegerDivisorIsNeverZero) {
  Copy("node/test_div_uint8", "div");
  EXPECT_THAT(Run("conform div/model.onnx"), HasSubstr(" 0 failed"));
}

TEST_F(ModelCommandTest, RunAndCheckOverrideAnInitializer) {
  // z = x - y, where x has the initializer 1, 0, 0. Protobuf merges a second graph into the first.
  const std::string one = std::string("\x08\x03\x10\x01\x42\x01x\x4a\x0c") +
                          std::string("\0\0\x80\x3f", 4) + std::string(8, '\0');
  Write("sub/model.onnx", Read("sub/model.onnx") + "\x3a\x17\x2a\x15" + one);
  Run("run sub/model.onnx --input y.npy --output-dir .");
  ExpectNpy("z.npy", {1, -4, 1});
  Run(absl::StrCat(kRunSub, "--output-dir ."));
  ExpectNpy("z.npy", {2049, -2, 4});
  EXPECT_THAT(Run("check sub"), HasSubstr("1 passed"));
  const std::string first = Read("sub/test_data_set_0/input_0.pb");
  Write("sub/test_data_set_0/input_0.pb", Read("sub/test_data_set_0/input_1.pb"));
  Write("sub/test_data_set_0/input_1.pb", first);
  EXPECT_THAT(Run("check sub"), HasSubstr("1 passed"));
}

TEST_F(ModelCommandTest, BenchRefusesBadInput) {
  Copy("node/test_reshape_one_dim", "reshape");
  EXPECT_THAT(Refusal("bench reshape/model.onnx"), HasSubstr("'shape': its values decide"));
  EXPECT_THAT(Refusal("bench sub/model.onnx --dtype s8"), HasSubstr("f32 or f16"));
  EXPECT_THAT(Refusal("bench sub/model.onnx --dim n"), HasSubstr("SYMBOL=N"));
  EXPECT_THAT(Refusal("bench sub/model.onnx --dim n=2"), HasSubstr("has no symbols"));
  EXPECT_THAT(Refusal("bench sub/model.onnx --all-variants"), HasSubstr("is for cases"));
  EXPECT_THAT(Refusal("bench sub/model.onnx --json sub/model.onnx"), HasSubstr("overwrite"));
  EXPECT_THAT(Refusal("bench 'gemm a=2x2 b=2x2' --dim n=2"), HasSubstr("is for a model"));
}

TEST_F(ModelCommandTest, TuneWritesEntriesThatTheModelsStepsFind) {
  Run("bench --no-verify --samples 1 --runs 1 --json key.json binary function=subtract a=3 b=3");
  const nlohmann::json key = nlohmann::json::parse(Read("key.json")).at(0);
  const auto write_entry = [&](const std::string& variant) {
    const nlohmann::json entry = {{"device", key["device"]}, {"driver", key["driver"]},
                                  {"problem", key["case"]},  {"variant", variant},
                                  {"median_us", 1},          {"heuristic_us", 2}};
    Write("t", absl::StrCat("{\"tessera_tuning\":1}\n", entry.dump()));
  };
  const std::string run = absl::StrCat(kRunSub, "--tuning t --profile");
  write_entry("elementwise:width=2");
  EXPECT_THAT(Run(run), HasSubstr("variant=elementwise:width=2"));
  write_entry("retired");
  Run(run);
  EXPECT_THAT(Read("stderr"), HasSubstr("passed over the tuned variant retired"));
  EXPECT_THAT(Run("tune sub/model.onnx --budget 0 --tuning t"), HasSubstr("0 of 1 cases improved"));
  Run(run);
  EXPECT_THAT(Read("stderr"), testing::Not(HasSubstr("passed over")));

  EXPECT_THAT(Refusal("tune sub/model.onnx --dtype bf16"), HasSubstr("f32 or f16"));
  EXPECT_THAT(Refusal("tune sub/model.onnx --tuning x.npy"), HasSubstr("not a tuning file"));
  EXPECT_THAT(Refusal("tune gemm a=2x2 b=2x2 --no-optimize"), HasSubstr("is for a model"));
}

TEST_F(ModelCommandTest, EveryCommandTakesALoop) {
  Copy("node/test_loop11", "loop");
  const std::string model =
      " loop/model.onnx --input trip_count=loop/test_data_set_0/input_0.pb"
      " --input cond=loop/test_data_set_0/input_1.pb --input y=loop/test_data_set_0/input_2.pb";
  EXPECT_THAT(Run("check loop"), HasSubstr("1 passed"));
  for (int i = 0; i < 2; ++i) {
    EXPECT_THAT(Run("run" + model + " --profile --trace t.json --dot g.dot"),
                AllOf(HasSubstr("res_scan: f32 5x1"), HasSubstr(" times: ")));
  }
  EXPECT_NE(Read("g.dot").find("digraph"), Read("g.dot").rfind("digraph"));
  EXPECT_THAT(Run("conform" + model), AllOf(HasSubstr("output 'res_y'"), HasSubstr(" 0 failed")));
  EXPECT_THAT(Run("bench" + model + " --samples 1"), HasSubstr("; verified"));
  EXPECT_THAT(Run("tune" + model + " --budget 0"), HasSubstr("cases improved"));
}

TEST_F(ModelCommandTest, CtrlCEndsALoopThatNeverWould) {
  using graph::onnx::Model;
  const Model body = {.inputs = {{"i", DataType::kS64}, {"go", DataType::kBool}, {"a"}},
                      .outputs = {{"go", DataType::kBool}, {"b"}},
                      .nodes = {{"", "Sub", {"a", "x"}, {"b"}}}};
  const Model model = {
      .opset = 21,
      .inputs = {{"x"}},
      .outputs = {{"y"}},
      .nodes = {{"", "Loop", {"", "", "x"}, {"y"}, {{"body", std::make_shared<Model>(body)}}}}};
  ASSERT_EQ(graph::onnx::WriteModel(directory_ + "endless.onnx", model), absl::OkStatus());
  for (const std::string command : {"run", "conform"}) {
    Run(command + " endless.onnx --input x.npy", 128 + SIGINT,
        "timeout --signal INT --kill-after 60 --preserve-status 1");
  }
}

TEST_F(ModelCommandTest, ATerminalShowsEachStage) {
  ExpectProgress(absl::StrCat(kRunSub, "--trace t.json"), {"Running the model", "Timing 1/1"});
  ExpectProgress("bench sub/model.onnx --samples 1",
                 {"Reading sub/model.onnx", "Timing the model", "1 steps done"});
  ExpectProgress("check sub", {"Checking 1/1 sub"});
}

TEST_F(ModelCommandTest, CheckGivesBf16TheToleranceOfOnnxUnlessToldOtherwise) {
  Copy("node/test_cast_FLOAT_to_BFLOAT16", "truncated");
  // The file ends with its 12 values. The first now falls one step short.
  std::string output = Read("truncated/test_data_set_0/output_0.pb");
  --output[output.size() - 24];
  Write("truncated/test_data_set_0/output_0.pb", output);
  Run("check truncated");
  EXPECT_THAT(Run("check truncated --rtol 1e-3", 1), HasSubstr("1 of 12 elements differ"));
}

TEST_F(ModelCommandTest, CheckCountsPassesFailuresAndSkips) {
  Copy("node/test_det_2d", "det");
  EXPECT_THAT(Run("check ."),
              AllOf(HasSubstr("skipped: ./det: "), EndsWith("\n1 passed, 0 failed, 1 skipped\n")));
  EXPECT_EQ(Run("check . --shard 1/2"), "1 passed, 0 failed, 0 skipped\n");
  EXPECT_THAT(Refusal("check det"), HasSubstr("nothing was checked"));
  Copy("node/test_sub_example", "wrong");
  Write("wrong/test_data_set_0/output_0.pb", Read("sub/test_data_set_0/input_0.pb"));
  EXPECT_THAT(
      Run("check sub wrong", 1),
      AllOf(HasSubstr("output 'z': 3 of 3 elements differ; element 0 is -2, but should be 1"),
            EndsWith("\n1 passed, 1 failed, 0 skipped\n")));
  Write("wrong/data.json", R"({"atol": 3})");
  Run("check wrong");
  Run("check wrong --atol 2", 1);
}

TEST_F(ModelCommandTest, CheckHoldsToTypesAndShapes) {
  Copy("node/test_shape", "shape");
  Write("sub/test_data_set_0/output_0.pb", Read("shape/test_data_set_0/output_0.pb"));
  EXPECT_THAT(Run("check sub --atol 100", 1), HasSubstr("it is f32 3, but should be s64 3"));
  Write("sub/test_data_set_0/output_0.pb", Read("shape/test_data_set_0/input_0.pb"));
  EXPECT_THAT(Run("check sub --atol 100", 1), HasSubstr("it is f32 3, but should be f32 3x4x5"));
}

TEST_F(ModelCommandTest, CheckRefusesBadInput) {
  EXPECT_THAT(Refusal("check none"), HasSubstr("none: No such file"));
  EXPECT_THAT(Refusal("check sub/test_data_set_0"), HasSubstr("no model.onnx"));
  EXPECT_THAT(Refusal("check sub --shard 2/2"), HasSubstr("I/N"));
  std::filesystem::remove(directory_ + "sub/test_data_set_0/output_0.pb");
  EXPECT_THAT(Run("check sub", 2), HasSubstr("output_0.pb"));
  Write("sub/data.json", R"({"rtol": "loose"})");
  EXPECT_THAT(Run("check sub", 2), HasSubstr("data.json"));
  std::filesystem::remove_all(directory_ + "sub/test_data_set_0");
  EXPECT_THAT(Run("check sub", 2), HasSubstr("no test_data_set_N"));
}

}  // namespace
}  // namespace tessera
