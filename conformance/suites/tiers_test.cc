// What the tiers hold, on made-up devices. No kernel runs here.

#include "conformance/generate/tiers.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cl/ops/registry.h"
#include "conformance/check/capability.h"
#include "conformance/generate/base_batches.h"
#include "conformance/generate/case_traits.h"
#include "conformance/generate/coverage.h"
#include "conformance/generate/dry_run.h"
#include "conformance/generate/edit/options.h"
#include "conformance/generate/edit/resizer.h"
#include "conformance/generate/expand/resized_cases.h"
#include "conformance/generate/random_cases.h"
#include "conformance/generate/written_cases.h"
#include "conformance/inputs/random.h"
#include "conformance/suites/testing.h"
#include "core/ops/catalogue.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera::conformance {

size_t ExpectAllLegalPairs(std::span<const FoundVariant> found_variants, Levels::Grain grain,
                           std::span<const Case> cases, const DeviceInfo& device) {
  const Levels levels(found_variants, grain);
  std::map<std::string, DryRun> dry_runs;
  const auto dry_run = [&](const Problem& problem) -> const DryRun& {
    return dry_runs.try_emplace(problem.op().name(), problem.op(), device).first->second;
  };
  std::set<std::string> seen;
  std::set<LevelPair> met;
  for (const Case& c : cases) {
    const Variant variant = c.variant ? *c.variant : dry_run(c.problem).ChoiceFor(c.problem);
    if (IsEmpty(c.problem) || !seen.insert(FormatVariant(variant)).second) continue;
    for (const LevelPair& pair : levels.PairsIn(variant)) met.insert(pair);
  }
  const size_t count = met.size();
  const auto expect_met_or_refused = [&](const Problem& problem, const Variant& variant) {
    for (const LevelPair& pair : levels.PairsIn(variant)) {
      if (met.contains(pair)) continue;
      if (!dry_run(problem).ProgramsOf(problem, variant)) return;
      met.insert(pair);
      ADD_FAILURE() << pair.first << " and " << pair.second << " never meet as in "
                    << FormatCase({problem, variant});
    }
  };
  for (size_t i = 0; i < found_variants.size(); ++i) {
    const auto& [problem, variant, goals] = found_variants[i];
    expect_met_or_refused(problem, variant);
    const auto family = levels.families().find(WithoutGemmPart(variant).family);
    if (i % 16 != 0 || family == levels.families().end()) continue;
    for (const auto& [parameter, values] : family->second) {
      for (const std::vector<int>& level : values)
        expect_met_or_refused(problem, WithValue(variant, parameter, level.front()));
    }
  }
  return count;
}

namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

DeviceInfo Hopper() {
  return {.kind = DeviceKind::kGpu,
          .target = Target::kNvidia,
          .compute_units = 132,
          .max_work_group_size = 1024,
          .local_memory_bytes = 48 << 10,
          .max_allocation_bytes = int64_t{1} << 35,
          .preferred_float_width = 1,
          .images = true,
          .max_image2d_width = 32768,
          .max_image2d_height = 32768,
          .max_image1d_pixels = 1 << 28,
          .nvidia_compute_capability = 90,
          .hopper_instructions = true};
}

DeviceInfo Pocl() {
  return {.kind = DeviceKind::kCpu,
          .target = Target::kCpu,
          .compute_units = 2,
          .max_work_group_size = 4096,
          .local_memory_bytes = 512 << 10,
          .max_allocation_bytes = int64_t{1} << 33,
          .preferred_float_width = 8,
          .images = true,
          .max_image2d_width = 16384,
          .max_image2d_height = 16384,
          .max_image1d_pixels = 1 << 29};
}

Problem Parse(const std::string& line) {
  return ParseCase(line, RegisteredOperators()).value().problem;
}

std::vector<std::string> LinesOf(const std::vector<Batch>& batches) {
  std::vector<std::string> lines;
  for (const Batch& batch : batches)
    std::ranges::transform(batch, std::back_inserter(lines), FormatCase);
  return lines;
}

TEST(Resizer, LearnsWhichExtentsGoTogether) {
  const Problem gemm = Parse("gemm a=3x5 b=5x7 bias=7 a_strides=8,1 dst_strides=1,3");
  const Resizer resizer(gemm);
  EXPECT_THAT(resizer.extents(), ElementsAre(3, 5, 7));
  EXPECT_EQ(FormatProblem(resizer.Resized(gemm, {4, 9, 2}).value()),
            "gemm dtype=f32 a=4x9 b=9x2 bias=2 a_strides=24,1 dst_strides=1,4");

  const Problem lstm = Parse("lstm src=2x3x11 weights=20x11 recurrence=20x5 bias=20");
  EXPECT_EQ(FormatProblem(Resizer(lstm).Resized(lstm, {2, 3, 7, 13}).value()),
            "lstm dtype=f32 src=2x3x13 weights=28x13 recurrence=28x7 bias=28");
  EXPECT_THAT(Resizer(Parse("complex_multiply a=9x2 b=9x2")).extents(), ElementsAre(9));
}

TEST(Resizer, PadsDenseRowsToKeepTheirAlignment) {
  const Problem gemm = Parse("gemm a=3x8 b=8x6");
  EXPECT_EQ(FormatProblem(Resizer(gemm).Resized(gemm, {3, 7, 9}, Pitch::kSameAlignment).value()),
            "gemm dtype=f32 a=3x9 b=9x7 a_strides=24,1 b_strides=10,1 dst_strides=10,1");
}

TEST(Expansion, KeepsTheProgramAndMeetsBothSidesOfAnEdge) {
  const DeviceInfo device = Pocl();
  const Variant variant = ParseVariant("reduce:lanes=8,width=4").value();
  Batch batch = {{Parse("reduce src=9x16 axes=1"), variant}};
  Random random(1);
  AddResizedCases(batch, device, {100, 100}, random);
  ASSERT_EQ(batch.size(), 100);
  const DryRun dry_run(batch[0].problem.op(), device);
  const ProgramSet programs = dry_run.ProgramsOf(batch[0].problem, variant).value();
  std::set<int64_t> lengths;
  for (const Case& c : batch) {
    EXPECT_TRUE(programs.Include(dry_run.ProgramsOf(c.problem, *c.variant).value()))
        << FormatCase(c);
    lengths.insert(c.problem.tensor("src").dim(1));
  }
  EXPECT_LT(*lengths.begin(), 32);
  EXPECT_THAT(lengths, Contains(32));
  EXPECT_GT(*lengths.rbegin(), 64);
}

TEST(Expansion, GivesEachExtentEveryRemainderThatKeepsTheProgram) {
  const DeviceInfo device = Pocl();
  Batch batch = {{Parse("pack_lhs dtype=s8 src=7x15 m0=3 k0=16")}};
  Random random(1);
  AddTailCases(batch, batch.size(), device, random);
  const DryRun dry_run(batch[0].problem.op(), device);
  const Variant variant = dry_run.ChoiceFor(batch[0].problem);
  const ProgramSet programs = dry_run.ProgramsOf(batch[0].problem, variant).value();
  std::set<int64_t> rows;
  std::set<int64_t> columns;
  for (const Case& c : batch) {
    EXPECT_EQ(dry_run.ProgramsOf(c.problem, variant).value().sources, programs.sources)
        << FormatCase(c);
    rows.insert(c.problem.tensor("src").dim(0) % 3);
    columns.insert(c.problem.tensor("src").dim(1) % 16);
  }
  EXPECT_EQ(rows.size(), 3);
  // An even length gets a program that moves pairs.
  EXPECT_THAT(columns, ElementsAre(1, 3, 5, 7, 9, 11, 13, 15));
}

TEST(Expansion, TellsApartAttributesThatWereEqual) {
  Batch batch = {
      {Parse("conv2d src=1x9x9x3 weights=5x3x3x3 stride=2 pad=1"), ParseVariant("direct").value()}};
  Random random(1);
  AddTailCases(batch, batch.size(), Pocl(), random);
  EXPECT_TRUE(std::ranges::any_of(batch, [](const Case& c) {
    const auto& stride = c.problem.op().As<Conv2d>()->stride;
    return stride[0] != stride[1];
  }));
}

TEST(Tiers, HaveNames) {
  for (const Tier tier : {Tier::kQuick, Tier::kDefault, Tier::kFull})
    EXPECT_EQ(ParseTier(NameOf(tier)).value(), tier);
  EXPECT_THAT(std::string(ParseTier("ful").status().message()), HasSubstr("'full'"));
}

TEST(Tiers, ShardsShareOutTheCases) {
  SuiteOptions options = {.ops = {"softmax", "pad"}};
  const std::vector<std::string> whole = LinesOf(BatchesOf(Pocl(), options).value());
  std::vector<std::string> joined;
  for (options.shards = 3; options.shard < options.shards; ++options.shard) {
    const std::vector<std::string> lines = LinesOf(BatchesOf(Pocl(), options).value());
    EXPECT_GT(lines.size(), whole.size() / 5);
    joined.insert(joined.end(), lines.begin(), lines.end());
  }
  EXPECT_TRUE(std::multiset(joined.begin(), joined.end()) ==
              std::multiset(whole.begin(), whole.end()));
  EXPECT_TRUE(absl::IsInvalidArgument(BatchesOf(Pocl(), options).status()));
}

TEST(QuickTier, HoldsEveryOperatorOnFewPrograms) {
  const DeviceInfo device = Pocl();
  const std::vector<Batch> batches = BatchesOf(device, {Tier::kQuick}).value();
  std::set<std::string> ops;
  ProgramSet all;
  for (const Batch& batch : batches) {
    const DryRun dry_run(batch.front().problem.op(), device);
    for (const Case& c : batch) {
      std::optional<ProgramSet> programs =
          dry_run.ProgramsOf(c.problem, c.variant ? *c.variant : dry_run.ChoiceFor(c.problem));
      if (!programs) continue;
      ops.insert(c.problem.op().name());
      all.sources.merge(programs->sources);
    }
  }
  EXPECT_EQ(ops.size(), RegisteredOperators().size());
  EXPECT_LE(all.sources.size(), 350);
  EXPECT_LE(all.bytes(), 2500000);
}

TEST(Coverage, CountsWhatRanAndDemandsOnlyWhatTheDeviceHas) {
  const std::vector<std::string> ops = {"pack_rhs"};
  std::vector<Goal> goals = GoalsOf(Pocl(), ops).value();
  const std::vector<Result> results = {
      {.line = "pack_rhs dtype=f16 src=4x4 transpose=1 variant=plain", .outcome = Outcome::kPassed},
      {.line = "pack_rhs dtype=f16 src=4x4 variant=plain", .outcome = Outcome::kFailed},
      {.line = "pack_rhs dtype=f32 src=4x4 variant=plain", .outcome = Outcome::kSkipped},
      {.line = "pack_rhs dtype=s8 src=0x4 variant=plain", .outcome = Outcome::kPassed},
      {.line = "pack_lhs dtype=u8 src=4x4 variant=plain", .outcome = Outcome::kPassed}};
  CountGoals(results, goals);
  std::vector<std::string> all;
  std::vector<std::string> reached;
  for (const Goal& goal : goals) {
    all.push_back(goal.what);
    if (goal.passed + goal.failed > 0)
      reached.push_back(absl::StrCat(goal.what, " ", goal.passed, " ", goal.failed));
  }
  EXPECT_THAT(reached, UnorderedElementsAre("dtype=f16 1 1", "interleave=0 1 1", "transpose=0 0 1",
                                            "transpose=1 1 0", "family plain 1 1"));
  EXPECT_THAT(all, testing::IsSupersetOf({"dtype=s8", "interleave=1", "src_storage=image2d"}));
  EXPECT_THAT(all, Not(Contains("src_storage=image2d_buffer")));
}

// Made without the variant search. Each capital letter is a random extent.
std::string RandomLine(Random& random) {
  constexpr const char* kLines[] = {
      "gemm FLOAT a=MxK b=KxN",
      "gemm FLOAT a=MxK b=NxK transpose_b=1 b_constant=1",
      "gemm dtype=f32 precision=tf32 a=BxMxK b=NxK transpose_b=1",
      "quantized_gemm a=MxK b=NxK transpose_b=1",
      "fully_connected FLOAT src=MxK weights=NxK",
      "conv2d FLOAT src=BxHxWxC weights=Ox3x3xC pad=1 weights_constant=1",
      "conv2d dtype=s8 layout=nchw src=BxCxHxW weights=OxCx1x1",
      "depthwise_conv2d FLOAT src=BxHxWxC weights=1x3x3xC pad=1",
      "transposed_conv2d FLOAT src=BxHxWxC weights=Ox2x2xC stride=2",
      "softmax FLOAT src=MxK",
      "reduce FLOAT src=MxK axes=0",
      "pool FLOAT src=BxHxWxC kernel=3 pad=1",
      "attention FLOAT query=Bx2xMxC key=Bx2xNxC value=Bx2xNxC"};
  const auto extent = [&](int64_t most) {
    const int64_t value = LogUniform(most, random);
    return absl::StrCat(value > 16 && random.Between(0, 1) == 0 ? value / 16 * 16 : value);
  };
  return absl::StrReplaceAll(Pick(kLines, random),
                             {{"FLOAT", random.Between(0, 1) == 0 ? "dtype=f32" : "dtype=f16"},
                              {"M", extent(8192)},
                              {"N", extent(8192)},
                              {"K", extent(16384)},
                              {"B", extent(32)},
                              {"H", extent(224)},
                              {"W", extent(224)},
                              {"C", extent(512)},
                              {"O", extent(512)}});
}

void ExpectRandomChoicesAmong(const std::set<std::string>& swept, DeviceInfo device) {
  const std::vector<Operator> operators = RegisteredOperators();
  Random random(2);
  for (int i = 0; i < 2000; ++i) {
    const Problem problem = ParseCase(RandomLine(random), operators).value().problem;
    device.target = i % 3 == 0 ? Target::kNvidia : Pick(AllTargets(), random);
    Variant choice = DryRun(problem.op(), device).ChoiceFor(problem);
    const std::string line = FormatCase({problem, choice});
    const Variant own = WithoutGemmPart(choice);
    EXPECT_TRUE(swept.contains(FormatVariant(own))) << line;
    if (own.family == choice.family) continue;
    choice.family.erase(0, own.family.size() + 1);
    std::erase_if(choice.parameters,
                  [&](const auto& entry) { return own.parameters.contains(entry.first); });
    EXPECT_TRUE(swept.contains(FormatVariant(WithoutGemmPart(choice))))
        << "the product of " << line;
  }
}

class FullTier : public testing::TestWithParam<bool> {};

// One test, as listing the tier is slow. For the same reason only some of its batches are expanded.
TEST_P(FullTier, ReachesEveryGoalAndChoiceAndPair) {
  constexpr size_t kOneIn = 23;
  const DeviceInfo device = GetParam() ? Hopper() : Pocl();
  const std::vector<OperatorGroup> all = OperatorGroupsOf({}).value();
  std::vector<Result> results;
  std::set<std::string> swept;
  size_t base_count = 0;
  size_t sampled_cases = 0;
  for (const OperatorGroup& op_group : all) {
    const std::vector<BaseBatch> own = BaseBatchesOf(op_group, device, Tier::kFull).value();
    std::vector<Case> cases;
    for (const BaseBatch& base : own) {
      if (++base_count % kOneIn == 0 && GetParam())
        sampled_cases += Expanded(base, device, Tier::kFull).size();
      for (Case& c : base.make()) {
        if (MissingForTensors(c.problem, device)) continue;
        if (!c.variant) c.variant = DryRun(c.problem.op(), device).ChoiceFor(c.problem);
        results.push_back({.line = FormatCase(c), .outcome = Outcome::kPassed});
        swept.insert(FormatVariant(WithoutGemmPart(*c.variant)));
        cases.push_back(std::move(c));
      }
    }
    if (!GetParam()) continue;
    const std::vector<Case> starts =
        SmallCasesOf(WrittenBatches(op_group, device, Tier::kDefault).value());
    ExpectAllLegalPairs(SearchVariants(ProblemsOf(starts), device, SearchDepth::kShallow),
                        Levels::Grain::kEachValue, cases, device);
  }
  if (GetParam()) {
    EXPECT_GE(sampled_cases * kOneIn, 200000);
  }
  ExpectRandomChoicesAmong(swept, device);

  std::vector<Goal> goals = GoalsOf(device).value();
  CountGoals(results, goals);
  EXPECT_GT(goals.size(), 2500);
  for (const Goal& goal : goals) EXPECT_GT(goal.passed, 0) << goal.op << ": " << goal.what;
  EXPECT_EQ(std::ranges::count(goals, "family implicit_gemm.wgmma", &Goal::what),
            GetParam() ? 4 : 0);
}

INSTANTIATE_TEST_SUITE_P(On, FullTier, testing::Bool(),
                         [](const auto& test) { return test.param ? "Hopper" : "Pocl"; });

TEST(RandomCases, AreValidRepeatableAndOfEveryOperator) {
  const DeviceInfo device = Pocl();
  const std::vector<Operator> operators = RegisteredOperators();
  const RandomCases stream = RandomCases::Create(device, /*seed=*/5).value();
  std::set<std::string> ops;
  size_t cases = 0;
  for (int64_t i = 0; i < std::ssize(operators); ++i) {
    const Batch batch = stream.At(i);
    ASSERT_FALSE(batch.empty());
    cases += batch.size();
    const Case c = ParseCase(FormatCase(batch.back()), operators).value();
    ops.insert(c.problem.op().name());
    EXPECT_TRUE(c.variant && DryRun(c.problem.op(), device).ProgramsOf(c.problem, *c.variant))
        << FormatCase(c);
  }
  EXPECT_EQ(ops.size(), operators.size());
  EXPECT_GT(cases, 12 * operators.size());

  const std::vector<std::string> pool = {"pool"};
  const auto lines = [&](uint64_t seed, int64_t index) {
    return LinesOf({RandomCases::Create(device, seed, pool)->At(index)});
  };
  EXPECT_EQ(lines(1, 7), lines(1, 7));
  EXPECT_NE(lines(1, 7), lines(1, 8));
  EXPECT_NE(lines(1, 7), lines(2, 7));
  EXPECT_THAT(lines(1, 7), testing::Each(testing::StartsWith("pool ")));
}

}  // namespace
}  // namespace tessera::conformance
