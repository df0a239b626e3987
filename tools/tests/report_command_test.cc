// `tessera report`, on reports that the tests make up.

#include <filesystem>
#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/tests/command_fixture.h"

namespace tessera {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class ReportCommand : public CommandFixture {
 protected:
  // With one case. `result` and `run` are further fields.
  void WriteRun(const std::string& name, const std::string& device, const std::string& result,
                const std::string& run = "") const {
    Write(name,
          absl::StrCat(R"({"tessera_report":1,"seed":1,"device":{"target":"cpu","name":")", device,
                       R"("},)", run, R"("results":[{"case":"abs x=1",)", result, "}]}"));
  }
};

constexpr char kPassed[] = R"("outcome":"passed","rms_share":0.1)";
constexpr char kFailed[] = R"("outcome":"failed","message":"wrong","saved_in":"saved")";

TEST_F(ReportCommand, MergesShardsAndDevicesInStages) {
  WriteRun("0.json", "cpu", kPassed, R"("shard_index":0,"shard_count":2,)");
  WriteRun("1.json", "cpu", kPassed, R"("shard_index":1,"shard_count":2,)");
  WriteRun("gpu.json", "gpu", kPassed);
  EXPECT_THAT(Run("report merge 0.json gpu.json --report all", 1),
              HasSubstr("FAILED: missing shards: 1/2"));
  EXPECT_THAT(Run("report merge --report all all 1.json"),
              HasSubstr("cpu: 2 passed, 0 failed, 0 skipped\ngpu: 1 passed"));
  EXPECT_THAT(Read("all/junit.xml"), HasSubstr("abs x=1"));

  WriteRun("bad.json", "gpu", kFailed);
  const std::string merged = Read("all/report.json");
  EXPECT_THAT(Refusal("report merge all bad.json --report all"),
              HasSubstr("all/report.json and bad.json clash"));
  EXPECT_THAT(Refusal("report merge all absent --report all"), HasSubstr("absent: No such file"));
  EXPECT_EQ(Read("all/report.json"), merged);
  Refusal("report merge all bad.json --report new");
  EXPECT_FALSE(std::filesystem::exists(directory_ + "new"));
  std::filesystem::create_directory(directory_ + "saved");
  Write("saved/kernel.cl", "");
  EXPECT_THAT(Run("report merge all beta=bad.json --report all", 1),
              HasSubstr("beta: 0 passed, 1 failed"));
  EXPECT_THAT(Read("all/index.html"), HasSubstr("kernel.cl"));
}

TEST_F(ReportCommand, AMergeFailsIfNoShardCheckedANamedOperator) {
  const std::string selection = R"("tier":"quick","selection":["--op","abs,neg"],"shard_count":2,)";
  WriteRun("0.json", "cpu", R"("op":"abs","outcome":"passed")", selection);
  WriteRun("1.json", "cpu", R"("op":"neg","outcome":"skipped","message":"no images")",
           selection + R"("shard_index":1,)");
  EXPECT_THAT(Run("report merge 0.json 1.json --report all", 1),
              HasSubstr("FAILED: not checked: neg: every case was skipped: no images"));
}

TEST_F(ReportCommand, ComparingFailsOnARegression) {
  WriteRun("good", "cpu", kPassed);
  WriteRun("bad", "cpu", kFailed);
  WriteRun("worse", "cpu", R"("outcome":"passed","rms_share":0.3)");
  WriteRun("skips", "cpu", R"("outcome":"skipped")");
  EXPECT_THAT(Run("report compare good good"),
              HasSubstr("0 newly failed, 0 grew, 0 vanished, 0 fixed"));
  EXPECT_THAT(Run("report compare good bad", 1),
              AllOf(HasSubstr("NEW FAILURE: abs x=1"), HasSubstr("new: failed: wrong")));
  EXPECT_THAT(Run("report compare bad good"), HasSubstr("fixed: abs x=1"));
  EXPECT_THAT(Run("report compare good worse", 1), HasSubstr("ERROR GREW: abs x=1"));
  Run("report compare good worse --growth 4");
  Run("report compare good worse --floor 0.5");
  EXPECT_THAT(Run("report compare good skips --limit 0", 1), HasSubstr("VANISHED: 1 more"));
  Run("report compare good skips --allow-vanished");
  WriteRun("part", "cpu", kPassed, R"("selection":["--op","abs"],"unchecked":3,)");
  EXPECT_THAT(Run("report compare good part"),
              HasSubstr("New: cpu\n  narrowed by --op abs\n  gap: cases that an interrupted run"));
  EXPECT_THAT(Refusal("report compare good worse --growth nan"), HasSubstr("--growth"));
  EXPECT_THAT(Refusal("report compare good"), HasSubstr("NEW"));
  EXPECT_THAT(Refusal("report"), HasSubstr("subcommand"));
}

TEST_F(ReportCommand, ASlowdownIsARegressionInEveryFormat) {
  WriteRun("fast", "cpu", R"("outcome":"passed","kernel_us":1000,"noise_us":5)");
  WriteRun("slow", "cpu", R"("outcome":"passed","kernel_us":9000,"noise_us":5)");
  EXPECT_THAT(Run("report compare fast slow --json c.json --html c.html", 1),
              AllOf(HasSubstr("SLOWER: abs x=1"), HasSubstr("added, 1 slower")));
  EXPECT_THAT(Read("c.json"), HasSubstr(R"("slower":1,)"));
  EXPECT_THAT(Read("c.html"), HasSubstr("9000.0 us"));
  Run("report compare slow fast --json c.json --html c.html");
  Run("report compare fast slow --slowdown 10");
  EXPECT_THAT(Refusal("report compare fast slow --json slow"), HasSubstr("would overwrite slow"));
  EXPECT_THAT(Refusal("report compare fast slow --json x --html x"), HasSubstr("would overwrite"));
}

TEST_F(ReportCommand, ADraftExcusesItsFailuresAndIsNeverLostOnceEdited) {
  WriteRun("good", "cpu", kPassed);
  WriteRun("bad", "cpu", kFailed);
  const std::string printed = Run("report known-failures bad");
  for (int twice = 0; twice < 2; ++twice) Run("report known-failures bad --output known");
  EXPECT_EQ(Read("known"), printed);
  EXPECT_THAT(Run("report compare good bad --known-failures known"),
              HasSubstr("new known failure"));
  EXPECT_THAT(Run("report merge bad --known-failures known --report all"),
              HasSubstr("known failures: 1"));
  Write("known", printed + "line\n");
  EXPECT_THAT(Refusal("report known-failures bad --output known"), HasSubstr("has changed since"));
  EXPECT_THAT(Refusal("report merge bad --known-failures known --report all"),
              HasSubstr("known: line "));
}

TEST_F(ReportCommand, TheFilesOfEveryReleaseMergeAndCompare) {
  WriteRun("new", "cpu", kPassed, R"("version":"9.9.9","host":"farm",)");
  int releases = 0;
  for (const auto& release : std::filesystem::directory_iterator("conformance/report/samples")) {
    std::filesystem::copy(release.path(), directory_,
                          std::filesystem::copy_options::recursive |
                              std::filesystem::copy_options::overwrite_existing);
    EXPECT_THAT(Run("report merge faulty=one_run.json merged.json new --report all "
                    "--known-failures known_failures.txt",
                    1),
                AllOf(HasSubstr("faulty: 3 passed, 3 failed, 2 skipped; known failures: 1"),
                      HasSubstr("wrong values in every case that reads an image")));
    EXPECT_THAT(Run("report compare merged.json all"), HasSubstr("3 still failing"));
    EXPECT_THAT(Run("report compare one_run.json new --allow-vanished"),
                HasSubstr("Tessera 9.9.9, on farm"));
    Run("report known-failures one_run.json --output drafted");
    Run("report merge one_run.json --known-failures drafted --report excused");
    EXPECT_THAT(Read("stdout"), HasSubstr("known failures: 3"));
    ++releases;
  }
  EXPECT_GT(releases, 0);
}

}  // namespace
}  // namespace tessera
