#include "conformance/report.h"

#include <fstream>
#include <limits>
#include <sstream>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "nlohmann/json.hpp"

namespace tessera::conformance {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

std::string ReadFile(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// Every text in it ends with `suffix`.
Report MakeReport(const std::string& suffix) {
  Report report = {.device = {.name = "Device" + suffix,
                              .vendor = suffix,
                              .platform = suffix,
                              .version = suffix,
                              .driver_version = "7.1" + suffix},
                   .seed = 42};
  for (const Outcome outcome : {Outcome::kPassed, Outcome::kFailed, Outcome::kSkipped}) {
    report.results.push_back({.name = "row" + suffix,
                              .line = "gemm a=2x3 b=3x2" + suffix,
                              .op = "gemm" + suffix,
                              .dtype = "f32" + suffix,
                              .family = "native" + suffix,
                              .outcome = outcome,
                              .message = "why" + suffix,
                              .element_share = 0.25});
  }
  report.results[1].element_share = std::numeric_limits<double>::infinity();
  report.results[1].heat_map = {.rows = 2, .columns = 2, .cells = {{1, 0}, {1, 1}, {0, 0}, {1, 0}}};
  return report;
}

std::string Written(const Report& report, const std::string& file) {
  const std::string directory = testing::TempDir() + "reports/latest/";
  EXPECT_EQ(WriteReport(report, directory), absl::OkStatus());
  return ReadFile(directory + file);
}

TEST(Summary, NeedsAPassAndNoFailure) {
  EXPECT_TRUE((Summary{.passed = 1, .skipped = 5}).success());
  EXPECT_FALSE((Summary{.passed = 9, .failed = 1}).success());
  EXPECT_FALSE((Summary{.skipped = 5}).success());
  EXPECT_FALSE(Summary().success());
  EXPECT_EQ(Summary::Of(MakeReport("").results).Line(), "1 passed, 1 failed, 1 skipped");
}

TEST(Report, JsonRecordsTheRun) {
  nlohmann::json json = nlohmann::json::parse(Written(MakeReport(""), "report.json"));
  EXPECT_EQ(json["tessera_report"].get<int>(), 1);
  EXPECT_EQ(json["seed"].get<int>(), 42);
  EXPECT_EQ(json["device"]["driver"].get<std::string>(), "7.1");
  EXPECT_TRUE(json["dependencies"]["eigen"].is_string());
  EXPECT_EQ(json["results"][0]["element_share"].get<double>(), 0.25);
  nlohmann::json& failure = json["results"][1];
  EXPECT_TRUE(failure["element_share"].is_null());
  EXPECT_EQ(failure["repro"].get<std::string>(), "tessera conform --seed 42 'gemm a=2x3 b=3x2'");
  EXPECT_EQ(failure["heat_map"]["wrong"].dump(), "[0,1,0,0]");
}

TEST(Report, PageShowsTheMatrixAndEachFailure) {
  const std::string page = Written(MakeReport(""), "index.html");
  EXPECT_THAT(page, HasSubstr("1 passed, 1 failed, 1 skipped"));
  EXPECT_THAT(page, HasSubstr("<td class=\"failed\">1/2"));
  EXPECT_THAT(page, HasSubstr("25.0%"));
  EXPECT_THAT(page, HasSubstr("tessera conform --seed 42 &#39;gemm a=2x3 b=3x2&#39;"));
  EXPECT_THAT(page, HasSubstr("fill=\"#a3140a\" d=\"M1 0h1v1h-1z\""));
  EXPECT_THAT(page, Not(HasSubstr("http")));
}

TEST(Report, TextStaysText) {
  const Report report = MakeReport("<script>\"&'\xff");
  const std::string page = Written(report, "index.html");
  EXPECT_THAT(page, Not(HasSubstr("<script")));
  EXPECT_THAT(page, HasSubstr("Device&lt;script&gt;&quot;&amp;&#39;"));
  EXPECT_TRUE(nlohmann::json::accept(Written(report, "report.json")));
  EXPECT_EQ(ReproCommand({.line = "a'b"}, 1), R"(tessera conform --seed 1 'a'\''b')");
}

TEST(Report, NamesAPathThatItCannotWrite) {
  const std::string file = testing::TempDir() + "not_a_directory";
  std::ofstream(file) << "kept";
  EXPECT_THAT(std::string(WriteReport({}, file).message()), HasSubstr(file));
  EXPECT_EQ(ReadFile(file), "kept");
}

TEST(Report, AModelsPageBlamesItsFirstFailureAndEscapesNames) {
  Report report = MakeReport("<script>");
  report.model = "net<script>";
  report.results[1].name = "culprit<script>";
  report.results.push_back({.name = "output", .message = "far<script>"});
  const std::string page = Written(report, "index.html");
  EXPECT_THAT(page, HasSubstr("first kernel to go wrong is that of culprit&lt;script&gt;"));
  EXPECT_THAT(page, Not(HasSubstr("<script>")));
  EXPECT_LT(page.find("Failures"), page.find("Layer by layer"));
  report.results[1].outcome = Outcome::kPassed;
  EXPECT_THAT(Written(report, "index.html"), HasSubstr("No kernel failed, but an output did"));
}

}  // namespace
}  // namespace tessera::conformance
