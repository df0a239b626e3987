// Runs the real command, as `bazel run` would from a directory of the test's own.

#ifndef TESSERA_TOOLS_TESTS_COMMAND_FIXTURE_H_
#define TESSERA_TOOLS_TESTS_COMMAND_FIXTURE_H_

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"

namespace tessera {

// A path in ONNX's test data, for tests that depend on it.
inline std::string OnnxData(const std::string& path) {
  return std::filesystem::absolute("../onnx_testdata/files/data") / path;
}

// An environment that hides every driver from either loader.
constexpr const char* kNoDrivers = "OCL_ICD_VENDORS=/nonexistent OCL_ICD_FILENAMES=/nonexistent";

class CommandFixture : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directory(directory_);
    // A test binary starts with empty caches, and its commands share them.
    setenv("TESSERA_REUSE_PROGRAMS", "1", /*replace=*/1);
  }

  void Write(const std::string& name, const std::string& text) const {
    std::ofstream(directory_ + name) << text;
  }

  std::string Read(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(directory_ + name).rdbuf();
    return text.str();
  }

  // Returns stdout, and keeps stderr in the file "stderr". `arguments` is shell text.
  std::string Run(const std::string& arguments, int expected_status = 0,
                  const std::string& environment = "") const {
    setenv("BUILD_WORKING_DIRECTORY", directory_.c_str(), /*replace=*/1);
    const int status = std::system(absl::StrCat(environment, " tools/tessera ", arguments,
                                                R"( >"$BUILD_WORKING_DIRECTORY/stdout")",
                                                R"( 2>"$BUILD_WORKING_DIRECTORY/stderr")")
                                       .c_str());
    EXPECT_EQ(WIFEXITED(status) ? WEXITSTATUS(status) : -1, expected_status)
        << arguments << "\n"
        << Read("stdout") << Read("stderr");
    for (const char* stream : {"stdout", "stderr"})
      EXPECT_EQ(Read(stream).find_first_of("\r\x1b"), std::string::npos) << arguments;
    return Read("stdout");
  }

  // What a run that succeeds writes to stderr, when that is a terminal.
  std::string OnTerminal(const std::string& arguments, const std::string& kind = "xterm") const {
    const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (terminal < 0 || unlockpt(terminal) != 0) return "there is no terminal";
    setenv("BUILD_WORKING_DIRECTORY", directory_.c_str(), /*replace=*/1);
    FILE* process = popen(absl::StrCat("TERM=", kind, " tools/tessera ", arguments,
                                       " >/dev/null 2>", ptsname(terminal))
                              .c_str(),
                          "r");
    std::string text;
    for (char byte = 0; read(terminal, &byte, 1) == 1;) text += byte;
    EXPECT_EQ(pclose(process), 0) << arguments << "\n" << text;
    close(terminal);
    return text;
  }

  // That the stages are shown in this order, and that the last is erased.
  void ExpectProgress(const std::string& arguments, const std::vector<std::string>& stages) const {
    const std::string text = OnTerminal(arguments);
    size_t at = 0;
    for (const std::string& stage : stages) {
      at = text.find(stage, at);
      ASSERT_NE(at, std::string::npos) << stage << " is not in " << text;
    }
    EXPECT_TRUE(text.ends_with("\r\x1b[K")) << text;
  }

  // The message of a run that must exit with 2.
  std::string Refusal(const std::string& arguments, const std::string& environment = "") const {
    Run(arguments, 2, environment);
    return Read("stderr");
  }

  const std::string directory_ = absl::StrCat(
      testing::TempDir(), testing::UnitTest::GetInstance()->current_test_info()->name(), "/");
};

}  // namespace tessera

#endif  // TESSERA_TOOLS_TESTS_COMMAND_FIXTURE_H_
