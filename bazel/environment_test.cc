#include <cstdlib>
#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "cl/runtime/device.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "third_party/versions.h"

namespace tessera {
namespace {

using ::testing::Contains;
using ::testing::FieldsAre;
using ::testing::StartsWith;

TEST(TestEnvironment, HasTheConfiguredDevice) {
  const char* variable = std::getenv("TESSERA_CONFIG");
  const std::string config = variable != nullptr ? variable : "pocl";
  const DeviceInfo device = SelectDevice().value().info;
  if (config == "gpu") {
    EXPECT_EQ(device.kind, DeviceKind::kGpu);
    return;
  }
  if (config == "machine") GTEST_SKIP() << "any device will do";
  const std::map<std::string, std::string> drivers = {
      {"pocl", "Portable Computing Language 7."}, {"intel", "Intel"}, {"oclgrind", "Oclgrind"}};
  EXPECT_THAT(absl::StrCat(device.platform, " ", device.driver_version),
              StartsWith(drivers.at(config)));
  EXPECT_EQ(ListDevices().value().size(), 1);
}

TEST(TestEnvironment, SharesNoStateWithTheUser) {
  EXPECT_EQ(std::getenv("HOME"), nullptr);
  for (const char* variable : {"POCL_CACHE_DIR", "TESSERA_CACHE_DIR"}) {
    EXPECT_THAT(std::getenv(variable), StartsWith(std::getenv("TEST_TMPDIR"))) << variable;
  }
}

TEST(DependencyVersions, MatchTheHeadersInUse) {
  EXPECT_THAT(DependencyVersions(),
              Contains(FieldsAre("abseil", absl::StrCat(ABSL_LTS_RELEASE_VERSION))));
}

}  // namespace
}  // namespace tessera
