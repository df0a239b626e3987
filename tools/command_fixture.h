// Runs the real command, as `bazel run` would from a directory of the test's own.

#ifndef TESSERA_TOOLS_COMMAND_FIXTURE_H_
#define TESSERA_TOOLS_COMMAND_FIXTURE_H_

#include <sys/wait.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"

namespace tessera {

// A path in ONNX's test data, for tests that depend on it.
inline std::string OnnxData(const std::string& path) {
  return std::filesystem::absolute("../onnx_testdata/files/data") / path;
}

class CommandFixture : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directory(directory_); }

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
    return Read("stdout");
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

#endif  // TESSERA_TOOLS_COMMAND_FIXTURE_H_
