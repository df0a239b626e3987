// Opens reports in Chromium. The checks themselves are in page/page_test.js.

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cl/runtime/files.h"
#include "conformance/report/column.h"
#include "conformance/report/testing.h"
#include "conformance/report/write_report.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera::conformance {
namespace {

// Runs the script's function `name` after the page's own script, and passes it `argument`.
void CheckInBrowser(const std::string& name, const std::string& argument = "null") {
  const std::string directory = TestDirectory();
  PutFile(directory + "checks.html",
          absl::StrCat(ReadFile(directory + "index.html").value(), "<script>",
                       ReadFile("conformance/report/page/page_test.js").value(), "runChecks(", name,
                       ",", argument, ")</script>"));
  setenv("FOLDER", directory.c_str(), /*replace=*/1);
  // Chromium's own sandbox cannot start as root or inside Bazel's.
  const int status = std::system(
      R"(HOME="$FOLDER" TMPDIR=/tmp ../chromium/files/chromium --headless --no-sandbox --disable-gpu --log-level=3 )"
      R"(--disable-background-networking --disable-component-update --no-first-run )"
      R"(--host-resolver-rules="MAP * ~NOTFOUND" )"
      R"(--user-data-dir="$FOLDER/profile" --window-size=1280,900 --dump-dom )"
      R"("file://$FOLDER/checks.html" >"$FOLDER/dom" 2>"$FOLDER/log")");
  ASSERT_EQ(status, 0) << ReadFile(directory + "log").value();
  EXPECT_THAT(ReadFile(directory + "dom").value().substr(0, 4000),
              testing::HasSubstr("<html lang=\"en\">All checks passed</html>"))
      << ReadFile(directory + "log").value();
}

void Write(const std::vector<Report>& runs) {
  std::vector<Column> columns = JoinRuns(runs).value();
  for (Column& column : columns) column.FindGroups();
  ASSERT_EQ(WriteColumns(columns, {TestDirectory()}), absl::OkStatus());
}

TEST(ReportPage, FiltersAndSumsUpTwoDevices) {
  Result fault = Failed("gemm dtype=f16 a=9x9", "tiled:m=4");
  fault.heat_map = FullReport("").results[0].heat_map;
  fault.shrunk_line = "gemm dtype=f16 a=1x9";
  fault.saved_in = "failures/a #1";
  PutFile(TestDirectory() + "failures/a #1/kernel.cl", "kernel");
  std::vector<Report> runs = {
      RunOn("cpu", {Passed("abs x=1", "map", 0.5), Passed("gemm dtype=f16 a=9x9"),
                    Skipped("abs x=2"), Known(Passed("exp x=3", "map"))}),
      RunOn("gpu", {Passed("abs x=1", "map"), fault, Known(Failed("exp x=3", "map")),
                    Passed("gemm a=4x4", "tiled:m=8", 0.75)})};
  runs[1].tier = "full";
  runs[1].repro_flags = {"--twice"};
  runs[1].goals = {{"gemm", "tiled:m=8", 1, 0}, {"gemm", "tiled:m=16", 0, 0}, {"abs", "map", 1, 0}};
  Write(runs);
  CheckInBrowser("checkTwoDevices");
}

TEST(ReportPage, LeadsFromGroupsAndStorageToCases) {
  Report run = RunOn("gpu", {Skipped("abs x=1"), Skipped("abs x=2")});
  run.results[0].message = "it lacks 10 bytes";
  run.results[1].message = "it lacks 20 bytes";
  for (const char* layout : {"", " layout=nchw"}) {
    const std::string line = absl::StrCat("conv2d dtype=f32 src=1x4x4x4 weights=4x4x4x4", layout);
    run.results.push_back(Passed(line));
    run.results.push_back(Failed(line + " src_storage=image2d"));
  }
  run.results.push_back(Failed("<img> x=1"));
  run.results.back().cause = Cause::kCrash;
  run.results[2].time = {1500, 20};
  Write({run});
  CheckInBrowser("checkGroups");
}

TEST(ReportPage, TextStaysTextInAModelsPageAndInJunit) {
  constexpr char kHostile[] =
      "</script><!--<script><img src=x "
      "onerror=\"document.title=1\">]]>&lt;'\\\xff\xc3(\0\x1b\xef\xbf\xbf\xed\xa0\x80\xe2\x80\xa8{"
      "\"data\": \"goes here\"}";
  Report run = FullReport(std::string(kHostile, sizeof(kHostile) - 1));
  run.results[0].known_failure.clear();
  run.results.insert(run.results.begin(), Passed("__proto__ x=1", "constructor"));
  run.results.push_back(
      {.name = "output y", .outcome = Outcome::kPassed, .message = "it is close"});
  run.results[1].saved_in = "javascript:alert(1)";
  PutFile(TestDirectory() + "javascript:alert(1)/<b>\xff.cl", "kernel");
  Write({run});
  // As bytes, so that only the browser judges whether they are UTF-8.
  const std::string junit = ReadFile(TestDirectory() + "junit.xml").value();
  CheckInBrowser(
      "checkHostileText",
      absl::StrCat("[", absl::StrJoin(std::vector<int>(junit.begin(), junit.end()), ","), "]"));
}

TEST(ReportPage, DrawsFewRowsOfVeryManyCases) {
  constexpr int kCases = 200'000;
  std::vector<Report> runs = {RunOn("cpu", {}), RunOn("gpu", {})};
  for (Report& run : runs) {
    for (int i = 0; i < kCases; ++i) {
      const std::string problem = absl::StrCat("op", i % 100, " dtype=f16 a=", i % 500, "x64 b=64x",
                                               i / 500, " transpose_b=1 activation=relu");
      const std::string variant = absl::StrCat(run.device.name, ":m0=4,n0=8,k0=", i / 20);
      run.results.push_back(&run == &runs[1] && i == 123'456
                                ? Failed(problem, variant)
                                : Passed(problem, variant, i % 997 / 1000.0));
    }
  }
  Write(runs);
  EXPECT_LT(std::filesystem::file_size(TestDirectory() + "index.html"), 64 * kCases);
  CheckInBrowser("checkManyCases");
}

}  // namespace
}  // namespace tessera::conformance
