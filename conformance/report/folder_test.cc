// What a report may replace and remove in its folder.

#include "conformance/report/folder.h"

#include <filesystem>
#include <string>

#include "cl/runtime/files.h"
#include "conformance/report/testing.h"
#include "conformance/report/write_report.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera::conformance {
namespace {

namespace fs = std::filesystem;

using ::testing::HasSubstr;

class ReportFolderTest : public testing::Test {
 protected:
  std::string Save(const std::string& name) const {
    const auto save = [](const std::string& directory) {
      for (const char* file : {"/case.txt", "/src.npy"}) PutFile(directory + file, "saved");
      return absl::OkStatus();
    };
    return folder_.SaveFailure(name, save).value();
  }

  absl::Status Write(const std::string& saved_in = "") const {
    return WriteReport(RunOn("gpu", {{.saved_in = saved_in}}), folder_);
  }

  std::string Text(const std::string& name) const {
    return ReadFile(root_ + name).value_or("absent");
  }

  const std::string root_ = TestDirectory();
  ReportFolder folder_ = {root_};
};

TEST_F(ReportFolderTest, ReplacesNoFileThatItDidNotWrite) {
  for (const std::string name : {"index.html", "junit.xml", "report.json"}) {
    ASSERT_EQ(Write(), absl::OkStatus());
    const std::string own = Text(name);
    PutFile(root_ + name, own + "my notes");
    EXPECT_THAT(Write().ToString(), HasSubstr(name + " is not as Tessera wrote it"));
    fs::remove_all(root_);
    PutFile(root_ + name, "Tessera conformance");
    EXPECT_THAT(Write().ToString(), HasSubstr(name + " is not as Tessera wrote it"));
    EXPECT_EQ(Text(name), "Tessera conformance");
    PutFile(root_ + name, own);
    EXPECT_EQ(Write(), absl::OkStatus()) << "with no seal, as from a copy or an older release";
  }
}

TEST_F(ReportFolderTest, RemovesOnlyUnchangedFilesOfFailuresThatAreGone) {
  for (const char* name : {"listed", "edited", "gone", "column/gone", "renamed"})
    Save(std::string("failures/") + name);
  fs::rename(root_ + "failures/renamed", root_ + "failures/my_copy");
  fs::create_directory(root_ + "failures/empty");
  fs::create_symlink("my_copy", root_ + "failures/renamed");
  for (const char* file : {"edited/case.txt", "edited/mine.npy", "run_20260101/weights.npy"})
    PutFile(root_ + "failures/" + file, "mine");

  ASSERT_EQ(Write("failures/listed"), absl::OkStatus());
  for (const char* kept : {"listed/src.npy", "my_copy/src.npy", "empty", "edited/case.txt",
                           "edited/mine.npy", "run_20260101/weights.npy"})
    EXPECT_TRUE(fs::exists(root_ + "failures/" + kept)) << kept;
  for (const char* gone : {"edited/src.npy", "gone", "column"})
    EXPECT_FALSE(fs::exists(root_ + "failures/" + gone)) << gone;
}

TEST_F(ReportFolderTest, AFailureTakesAnotherNameRatherThanAnInputsOrAnEditedOnes) {
  EXPECT_EQ(Save("failures/x"), "failures/x");
  EXPECT_EQ(Save("failures/x"), "failures/x");
  folder_.inputs = {root_ + "failures/../failures/x/case.txt"};
  EXPECT_EQ(Save("failures/x"), "failures/x_2");
  PutFile(root_ + "failures/x_2/case.txt", "mine");
  EXPECT_EQ(Save("failures/x"), "failures/x_3");
  ASSERT_EQ(Write(), absl::OkStatus());
  EXPECT_EQ(Text("failures/x/src.npy"), "saved");
  EXPECT_EQ(Text("failures/x_2/case.txt"), "mine");
  EXPECT_EQ(Text("failures/x_3/case.txt"), "saved");
}

TEST_F(ReportFolderTest, AnUnfinishedRunRemovesNothing) {
  Save("failures/x");
  Report run = RunOn("gpu", {Passed("abs 1")});
  run.unchecked = 1;
  ASSERT_EQ(WriteReport(run, folder_), absl::OkStatus());
  EXPECT_EQ(Text("failures/x/case.txt"), "saved");
}

}  // namespace
}  // namespace tessera::conformance
