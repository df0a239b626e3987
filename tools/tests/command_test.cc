// The subcommands that work on cases.

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "cl/runtime/device.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "nlohmann/json.hpp"
#include "tools/tests/command_fixture.h"

namespace tessera {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

constexpr char kCase[] = " 'gemm dtype=f32 a=24x16 b=16x32' ";
constexpr char kGemmTable[] =
    "\xEF\xBB\xBFName,Batch,M,N,K\r\nsmall,1,8,16,32\r\nbig,1,999,999,999\r\n";
constexpr char kConvolutionTable[] =
    "name,batch,size,in_channels,out_channels,kernel,stride,pad,dilation,groups\n"
    "plain,1,8x8,4,8,3,1,1,1,1\ngrouped,1,8x8,4,8,3,1,1,1,2\n";

class CommandTest : public CommandFixture {
 protected:
  // The legal variants of kCase that the heuristic does not choose.
  std::vector<std::string> OtherVariants() const {
    const std::string text = Run(absl::StrCat("explain", kCase));
    std::vector<std::string> variants;
    for (const absl::string_view line :
         absl::StrSplit(absl::string_view(text).substr(text.find("legal variants")), '\n')) {
      if (line.substr(0, 2) == "  ") variants.emplace_back(line.substr(2));
    }
    return variants;
  }

  // A tuning file that gives kCase this variant on the test's device.
  std::string TuningFile(const std::string& variant, double median_us) const {
    Run(absl::StrCat("bench --no-verify --samples 1 --runs 1 --json key.json", kCase));
    const nlohmann::json key = nlohmann::json::parse(Read("key.json")).at(0);
    const nlohmann::json entry = {{"device", key["device"]}, {"driver", key["driver"]},
                                  {"problem", key["case"]},  {"variant", variant},
                                  {"median_us", median_us},  {"heuristic_us", 100}};
    return absl::StrCat("{\"tessera_tuning\":1}\n", entry.dump(), "\n");
  }
};

TEST_F(CommandTest, DevicesShowsTheSelectedOneAndItsTarget) {
  const DeviceInfo device = SelectDevice().value().info;
  const bool gpu = device.kind == DeviceKind::kGpu;
  EXPECT_THAT(Run(gpu ? "devices --device gpu" : "devices --device cpu"),
              AllOf(StartsWith("0: "), HasSubstr("(selected)"),
                    ContainsRegex(absl::StrCat("target +", gpu ? NameOf(device.target) : "cpu"))));
}

TEST_F(CommandTest, AMissingDeviceOrDriverIsStatusTwoWithAdvice) {
  EXPECT_THAT(Refusal("conform --device gpu0"),
              AllOf(HasSubstr("\"gpu0\"; the devices are 0: "), HasSubstr("its OpenCL driver")));
  EXPECT_THAT(Refusal("devices", "TESSERA_DEVICE=nonesuch"),
              HasSubstr("TESSERA_DEVICE: no device"));
  for (const char* arguments : {"devices", "conform", "bench gemm a=2x2 b=2x2", "run m.onnx"}) {
    EXPECT_THAT(Refusal(arguments, kNoDrivers),
                AllOf(HasSubstr("no OpenCL driver"), HasSubstr("pocl-opencl-icd")));
  }
}

TEST_F(CommandTest, OpsPutsTheNameFirst) {
  EXPECT_THAT(Run("ops"), AllOf(ContainsRegex("\nconv2d +f32,f16,bf16,s8,u8 +nhwc,nchw"),
                                ContainsRegex("\nconv3d +f32,f16,bf16,s8,u8 +ndhwc,ncdhw")));
}

TEST_F(CommandTest, TheOperatorsPageIsCurrent) {
  const std::string page = Run("ops --markdown");
  EXPECT_THAT(page, AllOf(HasSubstr("\n## pooling\n"), HasSubstr("| `src0` to `src63` | `dst` |"),
                          HasSubstr("CLTile")));
  std::ostringstream saved;
  saved << std::ifstream("docs/reference/operators.md").rdbuf();
  EXPECT_TRUE(saved.str() == page)
      << "docs/reference/operators.md is stale. Regenerate it:\n"
      << "  ./bazelw run //tools:tessera -- ops --markdown > docs/reference/operators.md";
}

TEST_F(CommandTest, EmitTakesACaseQuotedOrNotOrFromAFile) {
  const std::string source = Run(absl::StrCat("emit", kCase));
  EXPECT_THAT(source, AllOf(StartsWith("// gemm "), HasSubstr("kernel")));
  EXPECT_EQ(Run("emit --dtype f32 gemm a=24x16 b=16x32"), source);
  Write("cases.txt",
        "\xEF\xBB\xBF# A comment\r\n\r\n# Another\rgemm\u00a0dtype=f32 a=24x16 b=16x32 # Why\r\n");
  EXPECT_EQ(Run("emit --cases cases.txt"), source);
}

TEST_F(CommandTest, ExplainFollowsTargetAndVariant) {
  const std::string variant = OtherVariants().at(0);
  EXPECT_THAT(Run(absl::StrCat("explain --target adreno --variant ", variant, kCase)),
              AllOf(HasSubstr("target:    adreno"), HasSubstr("variant:   " + variant),
                    HasSubstr("reason: "), HasSubstr("workspace: ")));
}

TEST_F(CommandTest, BadInputIsStatusTwoWithTheCause) {
  Write("cases.txt", "gemm a=2x2 b=2x2\ngemm a=2x3 b=4x5\n");
  Write("unicode.txt", {'\xFF', '\xFE', 'n', 0, 'a', 0});
  Write("headless.csv", "x,1,2,3,4\n");
  Write("gemm.csv", kGemmTable);
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "subcommand"},
      {"bench --frobnicate", "--frobnicate"},
      {"bench", "no case"},
      {"emit 'gemmm a=2x2 b=2x2'", "gemmm"},
      {"conform --cases cases.txt", "cases.txt: line 2"},
      {"explain conv2d src=99x99x99x4 weights=4x1x1x4 dst_storage=image2d", "conv2d: dst: a 99x"},
      {"conform --op nonesuch", "nonesuch"},
      {"conform --shard 2/2", "--shard"},
      {"conform --filter nonesuch", "no case"},
      {"bench --workloads missing.csv", "missing.csv: No such file"},
      {"bench --workloads /dev/zero", "over 16 MiB"},
      {"bench --workloads headless.csv", "no row is a header"},
      {"bench --workloads gemm.csv --rows small,tiny", "'tiny'"},
      {"bench --workloads gemm.csv --json ./gemm.csv", "--json would overwrite gemm.csv"},
      {"bench --workloads unicode.txt", "unicode.txt: it is UTF-16"},
      {"bench --workloads gemm.csv --json cases.txt",
       "cases.txt, which is not sealed as a file that it wrote"},
      {"bench --workloads gemm.csv --rows small,big --max-gflop 1", "'big', which --max-gflop"},
      {"bench gemm.csv", "a table follows --workloads"},
      {absl::StrCat("conform --filter nonesuch", kCase), "--filter leaves no case"},
      {"bench --workloads gemm.csv --dtype f17", "f17"},
      {absl::StrCat("emit --target nonesuch", kCase), "nonesuch"},
      {absl::StrCat("conform --variant nonesuch", kCase), "nonesuch"},
      {absl::StrCat("conform --report cases.txt/report", kCase), "--report"},
      {absl::StrCat("bench --variant nonesuch", kCase), "nothing was timed"},
      {absl::StrCat("bench --json missing/out.json", kCase), "missing/out.json"},
      {absl::StrCat("bench --tuning missing.tuning", kCase), "missing.tuning"},
      {absl::StrCat("tune --budget -1", kCase), "--budget"},
  };
  for (const auto& [arguments, cause] : cases) {
    EXPECT_THAT(Refusal(arguments), HasSubstr(cause)) << arguments;
  }
}

TEST_F(CommandTest, ConformReportsRowsByNameAndNamesThoseItLacks) {
  Write("conv.csv", kConvolutionTable);
  EXPECT_THAT(Run("conform --workloads conv.csv --dtype s8,s16 --report out/report", 2),
              AllOf(HasSubstr("NOT CHECKED: grouped s16: not supported"),
                    EndsWith("\n2 passed, 0 failed, 0 skipped\n")));
  EXPECT_THAT(Read("out/report/report.json"), HasSubstr("plain"));
  EXPECT_THAT(Read("out/report/index.html"), HasSubstr("conv2d"));
  EXPECT_THAT(Run("conform --workloads conv.csv --dtype s16", 2),
              EndsWith("0 passed, 0 failed, 0 skipped\n"));
}

TEST_F(CommandTest, ConformSweepsPartOfASuite) {
  EXPECT_THAT(Run("conform --op pack_lhs --dtype f32 --shard 0/20"),
              ContainsRegex("\n[1-9][0-9]* passed, 0 failed, 0 skipped\n$"));
}

TEST_F(CommandTest, AFailedCheckIsStatusOneWithItsReproLine) {
  // Every output is zero, so the harness fails the case as vacuous.
  const std::string vacuous = " 'gemm dtype=f32 a=24x16 b=16x32 alpha=0'";
  EXPECT_THAT(Run("conform" + vacuous, 1), AllOf(HasSubstr("tessera conform --seed"),
                                                 EndsWith("0 passed, 1 failed, 0 skipped\n")));
  EXPECT_THAT(Run("bench --json out.json --target generic" + vacuous, 1),
              AllOf(HasSubstr("NOT VERIFIED"), HasSubstr(" --target generic 'gemm ")));
  EXPECT_EQ(nlohmann::json::parse(Read("out.json")).at(0)["verified"], false);
}

TEST_F(CommandTest, BenchWritesOneVerifiedObjectForEachRowAndType) {
  Write("gemm.csv", kGemmTable);
  Run("bench --workloads gemm.csv --max-gflop 1 --dtype f16,s8 --runs 2 --samples 3 --json "
      "out.json");
  const nlohmann::json results = nlohmann::json::parse(Read("out.json"));
  ASSERT_EQ(results.size(), 2);
  EXPECT_EQ(results[0]["dtype"], "f16");
  EXPECT_EQ(results[1]["dtype"], "s8");
  for (const nlohmann::json& result : results) {
    EXPECT_EQ(result["name"], "small");
    EXPECT_EQ(result["verified"], true);
    EXPECT_EQ(result["runs_per_sample"], 2);
    EXPECT_EQ(result["samples"], 3);
    EXPECT_DOUBLE_EQ(result["tera_ops_per_s"].get<double>() * result["median_us"].get<double>(),
                     2e-6 * 8 * 16 * 32);
  }
}

TEST_F(CommandTest, BenchGoesOnPastAVariantThatDoesNotApply) {
  const std::string variant = OtherVariants().at(0);
  EXPECT_THAT(
      Run(absl::StrCat("bench --no-verify --json out.json --variant nonesuch --variant ", variant,
                       kCase)),
      AllOf(HasSubstr("not timed: nonesuch"), HasSubstr("1 timed, 0 verified, 1 not timed")));
  const nlohmann::json result = nlohmann::json::parse(Read("out.json")).at(0);
  EXPECT_EQ(result["variant"], variant);
  EXPECT_EQ(result["verified"], false);
}

TEST_F(CommandTest, BenchComparesVariantsWithTheHeuristicsChoice) {
  const std::string bench =
      absl::StrCat("bench --no-verify --sample-time 0 --json out.json", kCase);
  EXPECT_THAT(Run(bench + "--variant default --variant " + OtherVariants().at(0)),
              ContainsRegex("fastest for .*x the heuristic's speed"));
  nlohmann::json results = nlohmann::json::parse(Read("out.json"));
  EXPECT_EQ(results.at(0)["heuristic"], true);
  EXPECT_EQ(results.at(1)["heuristic"], false);

  const std::string chosen = results.at(0)["variant"];
  Run(bench + "--all-variants --filter variant=" + chosen);
  results = nlohmann::json::parse(Read("out.json"));
  EXPECT_EQ(results.at(0)["variant"], chosen);
  for (const nlohmann::json& result : results) {
    EXPECT_THAT(result["variant"].get<std::string>(), StartsWith(chosen));
  }
}

TEST_F(CommandTest, MergeKeepsTheFasterEntryAndOtherCommandsUseIt) {
  const std::vector<std::string> variants = OtherVariants();
  Write("fast.tuning", TuningFile(variants.at(0), 10));
  Write("slow.tuning", TuningFile(variants.at(1), 20) + "damaged\n");
  EXPECT_THAT(Run("tune --tuning all.tuning --merge fast.tuning slow.tuning"),
              HasSubstr("holds 1 entry"));
  EXPECT_THAT(Read("stderr"), HasSubstr("warning"));
  EXPECT_THAT(Run(absl::StrCat("emit --tuning all.tuning", kCase)),
              HasSubstr("variant=" + variants[0] + "\n"));
  EXPECT_THAT(Read("stderr"), Not(HasSubstr("no entry")));
  Write("empty.tuning", "");
  Run(absl::StrCat("emit --tuning empty.tuning", kCase));
  EXPECT_THAT(Read("stderr"), HasSubstr("empty.tuning has no entry for the device"));
}

TEST_F(CommandTest, MergeWritesNoFileThatIsTooLargeToRead) {
  const auto large = [](char device) {
    return absl::StrCat("{\"tessera_tuning\":1}\n{\"device\":\"", std::string(33 << 20, device),
                        R"(","driver":"1","problem":"fill","variant":"plain",)",
                        R"("median_us":1,"heuristic_us":2})");
  };
  Write("a.tuning", large('a'));
  Write("b.tuning", large('b'));
  EXPECT_THAT(Refusal("tune --tuning a.tuning --merge b.tuning"),
              HasSubstr("a.tuning is left as it was: its 2 entries would take"));
  EXPECT_TRUE(Read("a.tuning") == large('a'));
}

TEST_F(CommandTest, OversizedInputIsAnErrorUnderAMemoryLimit) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer needs terabytes of addresses";
#endif
  if (SelectDevice()->info.kind == DeviceKind::kGpu) GTEST_SKIP() << "so does a GPU's driver";
  const auto sparse = [&](const std::string& name, const std::string& start) {
    Write(name, start);
    std::filesystem::resize_file(directory_ + name, start.size() + 6'000'000'000);
  };
  const std::string header = "{'descr':'<f4','fortran_order':False,'shape':(1500000000,)}";
  sparse("zeros", "");
  sparse("whole.npy",
         absl::StrCat("\x93NUMPY", std::string{1, 0, static_cast<char>(header.size()), 0}, header));
  std::filesystem::create_directory(directory_ + "out");
  sparse("out/journal.jsonl", "{\"tessera_journal\":1}\n");
  std::string keys = "{";
  for (int i = 0; i < 2000; ++i) absl::StrAppend(&keys, "\"", i, "\":0,");
  Write("keys.json", keys);
  const std::string run = "run " + OnnxData("node/test_relu/model.onnx") + " --input ";
  const std::pair<std::string, std::string> rows[] = {
      {run + "zeros", "zeros: it is not a .npy file"},
      {run + "/dev/zero", "it is not a .npy file"},
      {run + "whole.npy", "whole.npy: the host ran out of memory"},
      {"bench 'unary src=2000000000'", "for lack of memory"},
      {"conform 'unary src=2000000000'", "nothing was checked"},
      {absl::StrCat("conform --resume --report out", kCase), "journal.jsonl: it is over 256 MiB"},
      {"tune --merge zeros", "at most 64 MiB"},
      {"report compare zeros zeros", "zeros: it is"},
      {"report compare keys.json keys.json", "an object has over 1000 keys"}};
  // Each of a driver's threads takes addresses, so the limit would otherwise depend on the cores.
  const std::string limit = "ulimit -v 4000000; POCL_MAX_PTHREAD_COUNT=2 MALLOC_ARENA_MAX=2";
  for (const auto& [arguments, cause] : rows)
    EXPECT_THAT(Refusal(arguments, limit), HasSubstr(cause)) << arguments;
  std::filesystem::remove_all(directory_);
}

TEST_F(CommandTest, TuneReplacesAnEntryThatNoLongerWins) {
  Write("tessera.tuning", TuningFile("retired", 10));
  EXPECT_THAT(Run(absl::StrCat("tune --budget 0", kCase)),
              HasSubstr("kept the heuristic's choice"));
  EXPECT_THAT(Read("tessera.tuning"), AllOf(HasSubstr("a=24x16"), Not(HasSubstr("retired"))));
}

TEST_F(CommandTest, ATerminalShowsEachStage) {
  ExpectProgress(absl::StrCat("bench --samples 1", kCase),
                 {"Compiling 1/1", "Timing 1/1", "Verifying 1/1"});
  ExpectProgress(absl::StrCat("tune --budget 0", kCase), {"Tuning 1/1"});
  ExpectProgress(absl::StrCat("conform --report out", kCase),
                 {"Listing the cases", "Writing the report"});
}

TEST_F(CommandTest, ProgressKeepsANameAsTextAndSparesADumbTerminal) {
  Write("gemm.csv", "name,batch,m,n,k\n\x1b[2J" + std::string(200, 'x') + ",1,8,16,32\n");
  const std::string bench = "bench --workloads gemm.csv --dtype f32 --samples 1 --no-verify";
  EXPECT_THAT(OnTerminal(bench), AllOf(HasSubstr("Timing 1/1 ?[2Jxx"), Not(HasSubstr("\x1b[2J")),
                                       Not(HasSubstr(std::string(80, 'x')))));
  EXPECT_EQ(OnTerminal(bench, "dumb"), "");
}

TEST_F(CommandTest, TuneLeavesAnotherKindOfFileAlone) {
  Write("notes.txt", "Not a tuning file.\n");
  EXPECT_THAT(Refusal(absl::StrCat("tune --tuning notes.txt", kCase)), HasSubstr("notes.txt"));
  EXPECT_EQ(Read("notes.txt"), "Not a tuning file.\n");
}

}  // namespace
}  // namespace tessera
