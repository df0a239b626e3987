// How `tessera conform` runs its cases: signals, resuming, known failures and random cases.

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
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

constexpr char kPasses[] = "gemm dtype=f32 a=24x16 b=16x32\n";
// The harness fails a case whose output says nothing.
constexpr char kFails[] = "gemm dtype=f32 a=24x16 b=16x32 alpha=0\n";
constexpr char kIsSkipped[] = "unary function=abs src=1000000x1000000\n";

std::string SkippedCases(int count) {
  std::string cases;
  for (int i = 1; i <= count; ++i)
    absl::StrAppend(&cases, "unary function=abs src=", i, "000000x1000000\n");
  return cases;
}

// A process's state and parent, or 'X' if it is gone.
std::pair<char, pid_t> StateOf(const std::string& id) {
  std::string line;
  std::getline(std::ifstream("/proc/" + id + "/stat"), line);
  std::pair<char, pid_t> state = {'X', 0};
  std::sscanf(line.c_str() + (line.rfind(')') + 1), " %c %d", &state.first, &state.second);
  return state;
}

// A run that is held midway, as it prints more skips than a pipe holds.
class HeldRun {
 public:
  HeldRun(const std::string& directory, const std::string& arguments) {
    setenv("BUILD_WORKING_DIRECTORY", directory.c_str(), /*replace=*/1);
    output_ = popen(("echo $$; exec tools/tessera " + arguments).c_str(), "r");
    EXPECT_GT(fcntl(fileno(output_), F_SETPIPE_SZ, 4096), 0);
    id_ = std::stoi(NextLine());
  }

  pid_t id() const { return id_; }

  std::string NextLine() {
    char line[4096];
    return std::fgets(line, sizeof line, output_) != nullptr ? line : "";
  }

  void ReadSkips(int count) {
    for (std::string line; count > 0 && !(line = NextLine()).empty();)
      count -= line.starts_with("skipped: ") ? 1 : 0;
  }

  pid_t Worker() const {
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
      const std::string id = entry.path().filename();
      if (StateOf(id).second == id_) return std::stoi(id);
    }
    throw std::runtime_error("there is no worker");
  }

  // The wait status, and the rest of the output.
  std::pair<int, std::string> Finish() {
    std::string text;
    for (std::string line; !(line = NextLine()).empty();) text += line;
    return {pclose(output_), text};
  }

 private:
  FILE* output_;
  pid_t id_;
};

class ConformTest : public CommandFixture {
 protected:
  nlohmann::json Report() const { return nlohmann::json::parse(Read("out/report.json")); }
};

TEST_F(ConformTest, GoesOnAfterAKillAnInterruptAndTheDeathOfAWorker) {
  Write("cases", absl::StrCat(kPasses, kFails, SkippedCases(600), "softmax src=2x8\n"));
  const std::string command =
      "conform --cases cases --report out --resume --jobs 1 --shrink 0 --verbose";
  const auto journalled = [&] {
    return static_cast<int>(std::ranges::count(Read("out/journal.jsonl"), '\n'));
  };

  HeldRun killed(directory_, command);
  killed.ReadSkips(1);
  for (const char* writer : {"conform", "conform --random 1s", "conform m.onnx", "report merge r"})
    EXPECT_THAT(Refusal(absl::StrCat(writer, " --report out")),
                HasSubstr("another run is writing"));
  Write("empty.tuning", R"({"tessera_tuning":1})");
  Run("tune --merge empty.tuning --tuning out/x.tuning", 0, "timeout 5m");
  const pid_t orphan = killed.Worker();
  kill(orphan, SIGSTOP);  // So that it cannot leave of its own accord.
  kill(killed.id(), SIGKILL);
  killed.Finish();
  while (!absl::StrContains("XZ", StateOf(absl::StrCat(orphan)).first))
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_THAT(Refusal(command + " --seed 2"), HasSubstr("its seed is '1', not '2'"));

  int earlier = journalled();
  HeldRun interrupted(directory_, command);
  interrupted.ReadSkips(earlier);
  kill(interrupted.id(), SIGTERM);
  const auto [signal, first_text] = interrupted.Finish();
  EXPECT_TRUE(WIFSIGNALED(signal) && WTERMSIG(signal) == SIGTERM) << signal;
  EXPECT_THAT(first_text,
              AllOf(HasSubstr("cases were not checked"), HasSubstr("\n1 passed, 1 failed, ")));
  EXPECT_EQ(Report()["unchecked"], 603 - (journalled() - 1));

  earlier = journalled();
  HeldRun last(directory_, command);
  last.ReadSkips(earlier);
  kill(last.Worker(), SIGKILL);
  const auto [status, text] = last.Finish();
  EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == 1) << status;
  EXPECT_THAT(text, AllOf(HasSubstr("FAILED: the worker died of signal 9"),
                          EndsWith("\n2 passed, 2 failed, 599 skipped\n")));
  EXPECT_EQ(journalled(), 604) << "no case ran twice";
}

TEST_F(ConformTest, AnUnreachedGoalFailsTheFullTier) {
  const std::string command = "conform --tier full --op pack_lhs --report out --resume --jobs 1";
  HeldRun started(directory_, command);
  const int batches = std::stoi(started.NextLine().substr(std::string("Checking ").size()));
  kill(started.id(), SIGKILL);
  started.Finish();
  // A journal in which the batches have only one case among them.
  std::string journal = Read("out/journal.jsonl");
  journal.resize(journal.find('\n') + 1);
  journal += R"({"batch":0,"first":0,"cases":[["","pack_lhs src=4x4","pack_lhs","f32",""]]})";
  journal += "\n[0,0,0,0]\n";
  for (int i = 1; i < batches; ++i)
    absl::StrAppend(&journal, R"({"batch":)", i, R"(,"first":1,"cases":[]})", "\n");
  Write("out/journal.jsonl", journal);
  EXPECT_THAT(Run(command, 1),
              AllOf(HasSubstr("UNREACHED: pack_lhs: "), HasSubstr("which fails the full tier"),
                    HasSubstr("\n1 passed, 0 failed")));
}

TEST_F(ConformTest, TheReportSaysWhichPassesRestOnASample) {
  Write("cases", std::string(kPasses) + "gemm dtype=f32 a=1104x16 b=16x1104\n");
  Run("conform --cases cases --report out", 0);
  const auto results = Report()["results"];
  EXPECT_FALSE(results[0].contains("message"));
  EXPECT_THAT(results[1].value("message", ""), HasSubstr("only a sample"));
}

TEST_F(ConformTest, AFailuresFilesReproduceIt) {
  Write("cases", kFails);
  const std::string flags = " --target generic --timeout 10m --twice";
  EXPECT_THAT(Run("conform --cases cases --report out --jobs 2" + flags, 1),
              AllOf(HasSubstr("Checking 1 case on"), HasSubstr(flags + " 'gemm "),
                    HasSubstr("tensors and kernels: out/failures/gemm_")));
  const std::string folder = "out/" + Report()["results"][0]["saved_in"].get<std::string>();
  EXPECT_THAT(Read(folder + "/case.txt"), HasSubstr(flags + " 'gemm "));
  EXPECT_THAT(Read(folder + "/kernel_1.cl"), HasSubstr("kernel "));
  EXPECT_THAT(Read(folder + "/a.npy"), HasSubstr("(24, 16"));
  EXPECT_THAT(Run("conform --cases " + folder + "/case.txt", 1), HasSubstr("vacuous"));
}

TEST_F(ConformTest, KnownFailuresFailNoRunAndUnexpectedPassesAreShown) {
  Write("cases", absl::StrCat(kPasses, kFails));
  Write("known",
        "\xEF\xBB\xBFtessera_known_failures: 1\r\ndevice: *\r\nreason: Says nothing\r\ncase: gemm "
        "a=24x16\r\n");
  EXPECT_THAT(Run("conform --cases cases --known-failures known --report out"),
              AllOf(Not(HasSubstr("FAILED")), ContainsRegex("UNEXPECTED PASS: gemm .*Says nothing"),
                    EndsWith("\n1 of the failures are known; 1 of the passes are unexpected\n1 "
                             "passed, 1 failed, 0 skipped\n")));
  EXPECT_EQ(Report()["results"][1]["known_failure"], "Says nothing");
  Write("known", "tessera_known_failures: 1\ndevice: nonesuch\nreason: Elsewhere\ncase: gemm\n");
  Run("conform --cases cases --known-failures known", 1);
  EXPECT_THAT(Read("stderr"), HasSubstr("lists nothing for the device"));
}

TEST_F(ConformTest, ManyFailuresAndSkipsAreSummedUpAndPassesAreTimed) {
  std::string cases = absl::StrCat(kPasses, "unary function=abs src=8\n", SkippedCases(30));
  for (int i = 1; i <= 30; ++i) {
    absl::StrAppend(&cases, "gemm dtype=f32 a=24x", 16 * i, " b=", 16 * i, "x32 alpha=0\n");
  }
  Write("cases", cases);
  const std::string text = Run("conform --cases cases --report out --times --jobs 1 --shrink 1", 1);
  EXPECT_LT(std::ranges::count(text, '\n'), 40) << text;
  EXPECT_THAT(text, AllOf(HasSubstr("Group 1: no verdict in every case with alpha=0 (30 failed"),
                          HasSubstr("skipped: 30 cases: the device lacks allocations of N f32")));
  const nlohmann::json report = Report();
  EXPECT_THAT(Read("out/" + report["groups"][0].value("saved_in", "") + "/case.txt"),
              HasSubstr("alpha=0"));
  EXPECT_GT(report["results"][0].value("kernel_us", 0.0), 0);
  for (const char* key : {"version", "date", "host"}) EXPECT_NE(report.value(key, ""), "") << key;
}

TEST_F(ConformTest, RandomCasesStopInTime) {
  EXPECT_THAT(Run("conform --random 3s --seed 5 --op pack_lhs --jobs 1 --report out"),
              AllOf(HasSubstr("random cases from seed 5"), HasSubstr("narrowed by --op pack_lhs"),
                    ContainsRegex("\n[1-9][0-9]* passed, 0 failed")));
  EXPECT_EQ(Report()["results"][0]["op"], "pack_lhs");
  EXPECT_EQ(Report()["selection"].dump(), R"(["--op","pack_lhs"])");
  EXPECT_THAT(Refusal("conform --random 0.1 --op pack_lhs --filter nonesuch"),
              HasSubstr("nothing was checked"));
}

TEST_F(ConformTest, UsesTheCompilerThatIsThereNow) {
  if (!absl::StrContains(SelectDevice().value().info.platform, "Portable Computing Language"))
    GTEST_SKIP() << "only pocl's compiler can be broken from outside";
  const std::string command = "conform --shrink 0 unary function=sin src=9";
  const std::string broken = " POCL_EXTRA_BUILD_FLAGS=-Dint=void";
  const std::string user = "env -u TESSERA_REUSE_PROGRAMS TESSERA_CACHE_DIR=" + directory_;
  Run(command + " --report out --reuse-programs", 0, user);
  Run(command + " --reuse-programs", 0, user + broken);
  Run(command, 1, user + broken + " POCL_CACHE_DIR=" + directory_ + "pocl");
  EXPECT_FALSE(std::filesystem::exists(directory_ + "pocl")) << "nor is the driver's cache used";
  EXPECT_THAT(Refusal(command + " --report out --resume", broken),
              HasSubstr("its build of the driver is"));
}

TEST_F(ConformTest, ARunRemovesItsCachesAndThoseOfKilledRuns) {
  Write("cases", SkippedCases(600));
  const std::string cache = directory_ + "cache";
  const std::string usual = std::getenv("TESSERA_CACHE_DIR");
  const auto entries = [&] {
    return std::distance(std::filesystem::directory_iterator(cache), {});
  };
  unsetenv("TESSERA_REUSE_PROGRAMS");
  setenv("TESSERA_CACHE_DIR", cache.c_str(), /*replace=*/1);
  HeldRun held(directory_, "conform --cases cases --jobs 1 --verbose");
  held.ReadSkips(1);
  Refusal("conform --op nonesuch");
  EXPECT_EQ(entries(), 1) << "those of a live run stay";
  kill(held.id(), SIGKILL);
  held.Finish();
  Refusal("conform --op nonesuch");
  EXPECT_EQ(entries(), 0);
  setenv("TESSERA_CACHE_DIR", usual.c_str(), /*replace=*/1);
}

TEST_F(ConformTest, EachNamedOperatorIsCheckedInEachNamedTypeOrTheRunFails) {
  Run("conform --op softmax,layer_norm --dtype f16 --report out");
  std::set<std::string> checked;
  for (const auto& result : Report().value("results", nlohmann::json()))
    checked.insert(result.value("op", "") + " " + result.value("dtype", ""));
  EXPECT_THAT(checked, testing::ElementsAre("layer_norm f16", "softmax f16"));

  EXPECT_THAT(Refusal("conform --op fill,softmax --dtype s64"),
              HasSubstr("no case of softmax in s64, as its types are f32,"));
  EXPECT_THAT(Refusal("conform --op fill,softmax --filter value="),
              HasSubstr("no case of softmax whose line has 'value='"));
  Write("cases", absl::StrCat(kPasses, kIsSkipped));
  EXPECT_THAT(Run("conform --cases cases", 2),
              HasSubstr("NOT CHECKED: unary in f32: every case was skipped"));
  EXPECT_THAT(Refusal("conform --dtype f16 gemm dtype=f32 a=2x2 b=2x2"),
              HasSubstr("no case is of --dtype f16"));
}

TEST_F(ConformTest, NoRunLosesAUsersFilesItsOwnInputOrAnEarlierReport) {
  Write("cases", absl::StrCat(kFails, "gemm dtype=f32 a=24x32 b=32x32 alpha=0\n"));
  Write("index.html", "<h1>Mine</h1>");
  EXPECT_THAT(Refusal("conform --cases cases --report ."), HasSubstr("index.html is not as"));
  EXPECT_EQ(Read("index.html"), "<h1>Mine</h1>");

  Run("conform --cases cases --report out", 1);
  const nlohmann::json report = Report();
  const std::string journal = Read("out/journal.jsonl");
  const auto saved = [&](int i) {
    return "out/" + report["results"][i]["saved_in"].get<std::string>() + "/case.txt";
  };
  const std::string first = Read(saved(0));
  Write("skips", kIsSkipped);
  EXPECT_THAT(Refusal("conform --cases skips --report out"), HasSubstr("is left as it is"));
  EXPECT_EQ(Report(), report);
  EXPECT_EQ(Read("out/journal.jsonl"), journal);
  EXPECT_THAT(Run("conform --shrink 0 --report out --cases " + saved(0) + " " + saved(1), 1),
              EndsWith("0 passed, 2 failed, 0 skipped\n"));
  Run("conform --twice --report out --cases " + saved(0), 1);
  EXPECT_EQ(Read(saved(0)), first);
  Run("conform --graphs 0s --seed 3 --report out");
  HeldRun endless(directory_, "conform --random inf --op pack_lhs --jobs 1 --report out");
  endless.NextLine();
  std::this_thread::sleep_for(std::chrono::seconds(2));
  kill(endless.id(), SIGINT);
  const int status = endless.Finish().first;
  EXPECT_TRUE(WIFSIGNALED(status));
  EXPECT_THAT(Read(saved(1)), HasSubstr("a=24x32"));
  Run(absl::StrCat("conform --report out ", absl::StripSuffix(kPasses, "\n")));
  EXPECT_FALSE(std::filesystem::exists(directory_ + "out/failures"));
}

TEST_F(ConformTest, BadInputIsRefusedWithItsCause) {
  Write("known", "tessera_known_failures: 1\ndevice: *\ncase: gemm\n");
  const std::pair<const char*, const char*> rows[] = {
      {"conform --known-failures known", "known: line 3"},
      {"conform --known-failures missing", "missing: No such file"},
      {"conform --random soon", "--random: 'soon' is not a time"},
      {"conform --timeout 0", "--timeout"},
      {"conform --random 1s --tier full", "excludes"},
      {"conform --tier full gemm a=2x2 b=2x2", "not for cases"},
      {"conform --resume", "--report"},
      {"conform model.onnx --twice", "not for a model"},
      {"conform-worker 3</dev/null", "only `tessera conform`"}};
  for (const auto& [arguments, cause] : rows) EXPECT_THAT(Refusal(arguments), HasSubstr(cause));
}

}  // namespace
}  // namespace tessera
