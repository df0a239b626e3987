// What a new user meets: the help, the manual's commands, and the answers to typing mistakes.

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/npy.h"
#include "core/version.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/tests/command_fixture.h"

namespace tessera {
namespace {

using ::testing::HasSubstr;

std::string Page(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream("docs/" + name + ".md").rdbuf();
  return text.str();
}

// The arguments of each line that starts with the prefix, without its comment.
std::set<std::string> CommandsIn(const std::string& text, absl::string_view prefix) {
  std::set<std::string> commands;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    if (absl::ConsumePrefix(&line, prefix)) commands.emplace(line.substr(0, line.find(" #")));
  }
  return commands;
}

class UsageTest : public CommandFixture {
 protected:
  // Makes the files that examples name.
  void SetUp() override {
    CommandFixture::SetUp();
    for (const char* folder : {"bench/workloads", "tests/resnet"})
      std::filesystem::create_directories(directory_ + folder);
    Write("tests/resnet/model.onnx", "");
    for (const char* file : {"x.npy", "y.npy"})
      Write(file, FormatNpy(HostTensor(DataType::kF32, {1, 1}, std::vector{1.0})));
    Write("gemm.cl", "#pragma tessera global 1\nkernel void f(global float* dst) {}");
    Write("bench/images.cases", "gemm a=2x2 b=2x2");
    for (const char* table : {"layers.csv", "bench/workloads/gemm.csv"})
      Write(table, "name,batch,m,n,k\nbert_qkv,1,2,3,4\nragged,1,2,3,4");
    for (const char* file : {"a.tuning", "b.tuning"}) Write(file, R"({"tessera_tuning":1})");
    const std::pair<const char*, const char*> reports[] = {
        {"before", ""},
        {"after", ""},
        {"shard0", R"("shard_index":0,"shard_count":2,)"},
        {"shard1", R"("shard_index":1,"shard_count":2,)"}};
    for (const auto& [name, shard] : reports) {
      std::filesystem::create_directory(directory_ + name);
      Write(absl::StrCat(name, "/report.json"),
            absl::StrCat(R"({"tessera_report":1,"seed":1,"device":{"target":"cpu","name":"d"},)",
                         shard, R"("results":[{"case":"abs x=1","outcome":"passed"}]})"));
    }
    Run("report known-failures before --output known.txt");
  }

  // With no driver, a command gets as far as its flags and cases are sound, and so takes no time.
  void Try(const std::string& arguments) const {
    if (arguments.starts_with("ops") || arguments.starts_with("report") ||
        absl::StrContains(arguments, "--merge") || absl::StrContains(arguments, "--help") ||
        absl::StrContains(arguments, "--output ") || arguments.starts_with("--version")) {
      Run(arguments);
    } else {
      EXPECT_THAT(Refusal(arguments, kNoDrivers), HasSubstr("no OpenCL driver")) << arguments;
    }
  }

  // The help of the subcommand and of all under it.
  void GatherHelp(const std::string& subcommand, std::vector<std::string>& texts) const {
    const std::string text = texts.emplace_back(Run(subcommand + " --help"));
    EXPECT_THAT(text, HasSubstr("\nExamples:\n  tessera" + subcommand)) << subcommand;
    const size_t list = text.find("\nSubcommands:");
    if (list == std::string::npos) return;
    for (const std::string& line :
         CommandsIn(text.substr(list, text.find("\n\n", list) - list), "  "))
      GatherHelp(subcommand + " " + line.substr(0, line.find(' ')), texts);
  }
};

TEST_F(UsageTest, EveryHelpHasSoundExamplesAndFlagsThatTheManualHas) {
  std::vector<std::string> texts;
  GatherHelp("", texts);
  EXPECT_GE(texts.size(), 13);
  const std::string manual = Page("reference/command");
  for (const std::string& text : texts) {
    for (const std::string& example : CommandsIn(text, "  tessera ")) Try(example);
    for (const std::string& line : CommandsIn(text, "  --"))
      EXPECT_TRUE(absl::StrContains(manual, "--" + line.substr(0, line.find(' ')))) << line;
  }
}

TEST_F(UsageTest, TheManualsCommandsAreSound) {
  for (const char* page :
       {"guide/benchmarking", "guide/compute_library", "guide/first_steps", "guide/models",
        "guide/sweeps", "guide/tuning", "internals/suites", "reference/command",
        "reference/elementwise", "reference/transforms", "reference/variants"}) {
    const std::set<std::string> commands = CommandsIn(Page(page), "tessera ");
    EXPECT_FALSE(commands.empty()) << page;
    for (const std::string& command : commands) Try(command);
  }
}

TEST_F(UsageTest, TellsItsVersionAndWithNoArgumentsItsUse) {
  EXPECT_EQ(Run("--version"), absl::StrCat("tessera ", kVersion, "\n"));
  EXPECT_THAT(Refusal(""), HasSubstr("Examples:"));
  EXPECT_THAT(Refusal("report"), HasSubstr("tessera report merge"));
}

TEST_F(UsageTest, AMistakeGetsWhatToTypeInstead) {
  const std::pair<const char*, const char*> rows[] = {
      {"confrom --report r", "unknown subcommand 'confrom'; did you mean 'conform'?"},
      {"bnech --help", "did you mean 'bench'?"},
      {"report marge a b", "did you mean 'merge'?"},
      {"help", "did you mean '--help'?"},
      {"version", "did you mean '--version'?"},
      {"--verison", "did you mean '--version'?"},
      {"bench --workload=layers.csv", "unknown flag '--workload'; did you mean '--workloads'?"},
      {"report merge a -report b", "did you mean '--report'?"},
      {"bench --tier full", "--tier is no flag of 'tessera bench'; it may follow conform"},
      {"--device cpu devices", "it may follow devices, ops,"},
      {"run a.onnx b.npy", "'b.npy' is one argument too many for 'tessera run'"},
      {"emit con2d src=1x1x1x1", "did you mean 'conv2d'"},
      {"conform --op sofmax", "did you mean 'softmax'?"},
      {"conform gemm", "`conform --op gemm` checks the whole suite"},
      {"emit conv2d strides=2", "did you mean 'stride'?"},
      {"emit gemm activation=rleu", "did you mean 'relu'"},
      {"bench --workloads layers.csv --dtype fp16", "--dtype: unknown type 'fp16'; did you mean"},
      {"bench --workloads layers.csv --rows raged", "did you mean 'ragged'?"},
      {"conform --tier ful", "did you mean 'full'?"},
      {"emit --target valhalla", "did you mean 'valhall'?"},
      {"emit gemm a=2x2 b=2x2 --variant natve", "did you mean 'native'?"},
      {"conform --seed=-1", "--seed: '-1' is not a whole number from 0"},
      {"check tests --rtol nan", "--rtol: 'nan' is not a number from 0"},
      {"bench --sample-time 2h", "'2h' is not a time from 0 to 1h"},
      {"conform --all-variants", "--all-variants is for cases, not for the suites"},
      {"conform m.onnx --jobs 2", "--jobs is for the suites or cases, not for a model"},
      {"bench m.onnx gemm", "give one model"}};
  for (const auto& [arguments, advice] : rows)
    EXPECT_THAT(Refusal(arguments), HasSubstr(advice)) << arguments;
}

}  // namespace
}  // namespace tessera
