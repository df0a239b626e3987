// Links a registry that holds only the family conv3d.

#include "cl/ops/registry.h"
#include "core/ops/convolution.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Property;

TEST(ChosenFamilies, AreAllThatTheRegistryHolds) {
  EXPECT_THAT(RegisteredOperators(), ElementsAre(Property(&Operator::name, "conv3d"),
                                                 Property(&Operator::name, "transposed_conv3d")));
  EXPECT_TRUE(FindImplementation(Conv3d()).ok());
}

TEST(ChosenFamilies, AnOperatorThatIsLeftOutNamesItsFamilyAndTheFlag) {
  EXPECT_EQ(FamilyOf(DepthwiseConv2d()), "convolution");
  ASSERT_GT(KnownOperators().size(), 1);
  for (const Operator& op : KnownOperators()) {
    if (FamilyOf(op) == "conv3d") continue;
    const absl::Status status = FindImplementation(op).status();
    EXPECT_TRUE(absl::IsUnimplemented(status)) << op.name();
    EXPECT_THAT(
        status.ToString(),
        AllOf(HasSubstr(op.name() + ": this build leaves out the family '" + FamilyOf(op) + "'"),
              HasSubstr("--//:families")));
  }
}

}  // namespace
}  // namespace tessera
