#include <CL/cl.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "third_party/versions.h"

namespace tessera {
namespace {

using ::testing::Contains;
using ::testing::FieldsAre;
using ::testing::StartsWith;

TEST(TestEnvironment, HasExactlyOneDriver) {
  cl_uint platforms = 0;
  ASSERT_EQ(clGetPlatformIDs(0, nullptr, &platforms), CL_SUCCESS);
  EXPECT_EQ(platforms, 1);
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
