// Shrinking and lists of known failures, neither of which needs a device.

#include <functional>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cl/ops/registry.h"
#include "conformance/check/known_failures.h"
#include "conformance/check/shrink.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera::conformance {
namespace {

using ::testing::HasSubstr;

std::string Shrunk(const std::string& line, const std::function<bool(const Problem&)>& fails,
                   int budget = 200) {
  const Case failing = ParseCase(line, KnownOperators()).value();
  std::set<std::string> seen;
  return FormatCase(Shrink(failing, [&](const Case& candidate) {
    EXPECT_GE(budget, 0);
    EXPECT_TRUE(seen.insert(FormatCase(candidate)).second);
    EXPECT_EQ(candidate.variant, failing.variant);
    if (--budget < 0) return Verdict::kOutOfBudget;
    return fails(candidate.problem) ? Verdict::kFails : Verdict::kDoesNotFail;
  }));
}

bool Always(const Problem&) { return true; }

constexpr char kRichGemm[] =
    "gemm dtype=f16 a=3x64x129 b=129x64 c=64x64 bias=64 beta=2 activation=clamp "
    "activation_alpha=-1 activation_beta=3 a_strides=9000,136,1 a_offset=8 b_constant=1 "
    "variant=native:m0=4";

TEST(Shrink, DropsAllThatDoesNotMatter) {
  EXPECT_EQ(Shrunk(kRichGemm, Always), "gemm dtype=f16 a=1x1 b=1x1 variant=native:m0=4");
}

TEST(Shrink, KeepsAllThatDoes) {
  const auto fails = [](const Problem& p) {
    const TensorInfo& a = p.tensor("a");
    return a.dim(-1) > 37 && a.dim(-1) % 8 == 1 && a.offset > 0 && p.Find("bias") != nullptr &&
           p.tensor("dst").dim(-1) >= 19;
  };
  EXPECT_EQ(Shrunk(kRichGemm, fails),
            "gemm dtype=f16 a=1x41 b=41x19 bias=19 a_offset=8 variant=native:m0=4");
}

TEST(Shrink, MovesExtentsThatDependOnEachOther) {
  const auto grouped = [](const Problem& p) {
    return p.tensor("src").dim(3) > p.tensor("weights").dim(3);
  };
  EXPECT_EQ(Shrunk("conv2d src=2x9x9x24 weights=12x3x3x8 bias=12 groups=3 pad=1 stride=2", grouped),
            "conv2d dtype=f32 src=1x1x1x2 weights=2x1x1x1 groups=2");
  const auto per_channel = [](const Problem& p) {
    return p.tensor("b").quantization.per_channel();
  };
  EXPECT_THAT(Shrunk("quantized_gemm dtype=s8 a=4x16 b=16x5 b_scale=0.5,0.25,2,3,4 dst_dtype=s8",
                     per_channel),
              testing::AllOf(HasSubstr(" a=1x1 b=1x2 "), HasSubstr("b_scale=0.5,0.25"),
                             testing::Not(HasSubstr("0.25,"))));
}

TEST(Shrink, StopsAtItsBudget) {
  EXPECT_THAT(Shrunk(kRichGemm, Always, 0), HasSubstr("a_offset=8"));
  EXPECT_THAT(Shrunk(kRichGemm, Always, 1),
              testing::AllOf(HasSubstr("a=3x64x129"), testing::Not(HasSubstr("a_offset"))));
}

absl::StatusOr<KnownFailures> ParseKnown(const std::string& text,
                                         const std::string& driver = "3.1") {
  return KnownFailures::Parse(text, {.name = "Gadget [rev 2]", .driver_version = driver},
                              KnownOperators());
}

// Version 1, which every later release must read. Never change the text.
constexpr char kList[] = R"(# A comment.
tessera_known_failures: 1

device: gadget [rev ?]
driver: 3.*
reason: Bug #7: it rounds twice
case: *gemm variant=native:* dtype=f16
case: conv2d pad=1
reason: The second
case: conv2d

device: Gadget
reason: Another device
case: *
)";

TEST(KnownFailures, MatchTheDeviceTheDriverAndEveryWord) {
  for (const char* newline : {"\n", "\r\n", "\r", " \t\n\n  "}) {
    const KnownFailures known = ParseKnown(absl::StrReplaceAll(kList, {{"\n", newline}})).value();
    EXPECT_EQ(known.ReasonFor("gemm dtype=f16 a=2x2 variant=native:m0=1"),
              "Bug #7: it rounds twice");
    EXPECT_EQ(known.ReasonFor("gemm dtype=f32 dst_dtype=f16 variant=native:m0=1"), "");
    EXPECT_EQ(known.ReasonFor("conv2d pad=1"), "Bug #7: it rounds twice");
    EXPECT_EQ(known.ReasonFor("conv2d pad=12"), "The second");
  }
  EXPECT_TRUE(ParseKnown(kList, "13.1")->empty());
}

TEST(KnownFailures, MistakesNameTheirLine) {
  const std::pair<const char*, const char*> rows[] = {
      {"case: gemm", "line 2: 'device:' must come first"},
      {"device: *\ncase: gemm", "line 3: a case needs a 'reason:'"},
      {"device: *\nreason:\ncase: gemm", "line 3: 'reason:' needs a value"},
      {"device: *\nreason: r\ncase: gemm\ndevice: x\ncase: gemm", "line 6: a case needs"},
      {"device: *\nreason: r\ncase: gemm\nreason: s\n\n", "line 5: this reason has no"},
      {"device: *\nreason: r\nreason: s", "line 4: the reason before"},
      {"device: *\nreason: r\ncase: gemm\ndriver: 3", "line 5: 'driver:' must directly"},
      {"device: other\nreason: r\ncase: gem", "line 4: unknown operator 'gem'"},
      {"device: *\nreason: r\ncase: gemm # why", "line 4: '#' is not KEY=VALUE"},
      {"device: *\nreason: r\ncase: u* funtion=exp",
       "line 4: unary: unknown key 'funtion'; did you mean 'function'?"},
      {"device: *\nreason: r\ncase: * PAD=1 *_storage=image2d a_strides=*\nx", "line 5: "},
      {"devise: *", "line 2: unknown key 'devise'"}};
  const auto error = [](const std::string& text) {
    return std::string(ParseKnown(text).status().message());
  };
  for (const auto& [text, message] : rows)
    EXPECT_THAT(error(absl::StrCat("tessera_known_failures: 1\n", text)), HasSubstr(message));
  EXPECT_THAT(error(""), HasSubstr("line 1: the file must start with"));
  EXPECT_THAT(error("\ntessera_known_failures: 2"),
              HasSubstr("line 2: the format's version is '2'"));
}

}  // namespace
}  // namespace tessera::conformance
