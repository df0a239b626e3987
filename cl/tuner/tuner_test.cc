#include "cl/tuner/tuner.h"

#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cl/tuner/clocks.h"
#include "core/ops/matrix.h"
#include "core/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// A 4x4 product with k = 64. Every fault but 4 spoils one element.
constexpr char kKernel[] = R"(
kernel void product(global const float* a, global const float* b, global float* dst, int fault) {
  const int i = get_global_id(0);
  if (i >= 16 || (fault == 1 && i == 15)) return;
  float sum = fault == 2 && i == 15 ? 1 : fault == 3 && i == 15 ? NAN : 0;
  for (int step = 0; step < 64; ++step) {
    const int k = fault == 4 ? 63 - step : step;
    sum += a[i / 4 * 64 + k] * b[k * 4 + i % 4];
  }
  dst[i] = fault == 5 && i == 15 ? sum + 0x1p-8f : sum;
})";

absl::StatusOr<Recipe> WriteProduct(const Problem& problem, const DeviceInfo& /*device*/,
                                    const Variant& variant) {
  if (variant.family == "refused") return Unimplemented("no such unit");
  const std::map<std::string, int64_t> faults = {
      {"unwritten", 1}, {"off_by_one", 2}, {"nan", 3}, {"reversed", 4}, {"rounded", 5}};
  Launch launch = {.kernel = {.name = "product", .text = kKernel}, .window = Window::Of({16})};
  for (const std::string slot : {"a", "b", "dst"}) {
    const TensorInfo& info = problem.tensor(slot);
    launch.kernel.arguments.push_back(
        {.kind = KernelArgument::Kind::kStorage,
         .name = slot,
         .tensor = TensorType::Of(info, slot == "dst" ? Access::kWrite : Access::kRead)});
    launch.tensors[slot] = {slot, info};
  }
  const int64_t fault = faults.contains(variant.family) ? faults.at(variant.family) : 0;
  launch.kernel.arguments.push_back({.name = "fault", .preset = fault});
  Recipe recipe = {.launches = {launch}};
  if (const auto gain = variant.parameters.find("gain"); gain != variant.parameters.end()) {
    recipe.numerics.transform = {.roundings = 64, .rms_gain = static_cast<double>(gain->second)};
  }
  return recipe;
}

class TunerTest : public testing::Test {
 protected:
  // Its timings take these values in turn, over and over, and each takes a second.
  void Add(const std::string& family, std::vector<double> times_us) {
    variants_.push_back({family});
    times_us_[family] = std::move(times_us);
  }

  void SetUp() override {
    Add("simplest", {1000});
    Add("heuristic", {100});
  }

  Implementation Product() const {
    return {.choose = [](const Problem&,
                         const DeviceInfo&) { return Choice{{"heuristic"}, "Always."}; },
            .variants = [this](const Problem&, const DeviceInfo&) { return variants_; },
            .write = WriteProduct};
  }

  TuneResult Search(const TuneOptions& options = {}) {
    const auto time = [&](const Plan& plan, const Tensors&, const TimingOptions&) {
      const std::string& family = plan.variant().family;
      const std::vector<double>& times = times_us_.at(family);
      seconds_ += 1;
      return Timing{.median_us = times[timings_[family]++ % times.size()], .spread_us = spread_us_};
    };
    return TuneWithClocks(context_, problem_, Product(), options, {[&] { return seconds_; }, time})
        .value();
  }

  const Context context_ = Context::Create().value();
  const Problem problem_ = Problem::Create(Gemm(), {{"a", TensorInfo(DataType::kF32, {4, 64})},
                                                    {"b", TensorInfo(DataType::kF32, {64, 4})}})
                               .value();
  std::vector<Variant> variants_;
  std::map<std::string, std::vector<double>> times_us_;
  std::map<std::string, size_t> timings_;
  double spread_us_ = 0;
  double seconds_ = 0;
};

TEST_F(TunerTest, FindsTheFastestAndPlanningUsesIt) {
  Add("good", {80});
  Add("reversed", {50});  // Sums in another order, which is no fault.
  Add("slow", {200});
  const TuneResult result = Search();
  EXPECT_TRUE(result.improved);
  EXPECT_EQ(result.tried, 4);
  EXPECT_EQ(result.entry.median_us, 50);
  EXPECT_EQ(result.entry.heuristic_us, 100);

  TuningTable table;
  table.Set(result.entry);
  EXPECT_EQ(Plan::Create(context_, problem_, Product(), {.tuning = &table})->variant().family,
            "reversed");
}

TEST_F(TunerTest, RejectsWrongOutputsHoweverFast) {
  Add("unwritten", {1});
  Add("off_by_one", {2});
  Add("nan", {3});
  Add("good", {80});
  const TuneResult result = Search({.effort = Effort::kQuick});
  EXPECT_EQ(result.entry.variant.family, "good");
  EXPECT_THAT(result.mismatches,
              ElementsAre(HasSubstr("unwritten: element 15 of dst"),
                          HasSubstr("off_by_one: element 15"), HasSubstr("nan: element 15")));
}

TEST_F(TunerTest, AllowsADeclaredTransformItsRoundingButNoDroppedTerm) {
  Add("rounded", {50});
  Add("off_by_one", {2});
  variants_.push_back({"off_by_one", {{"gain", 1 << 30}}});
  variants_.push_back({"rounded", {{"gain", 1}}});
  variants_.push_back({"rounded", {{"gain", 1024}}});
  const TuneResult result = Search();
  EXPECT_EQ(result.entry.variant, variants_.back());
  EXPECT_THAT(result.mismatches, ElementsAre(HasSubstr("off_by_one: "), HasSubstr("rounded: "),
                                             HasSubstr("gain=1: ")));
  EXPECT_THAT(result.failures, ElementsAre(HasSubstr("too inexact to check")));
}

TEST_F(TunerTest, GoesOnPastAVariantThatFails) {
  Add("refused", {1});
  Add("good", {80});
  const TuneResult result = Search();
  EXPECT_EQ(result.entry.variant.family, "good");
  EXPECT_THAT(result.failures, ElementsAre(HasSubstr("no such unit")));
  EXPECT_THAT(result.mismatches, IsEmpty());
}

TEST_F(TunerTest, KeepsTheHeuristicAgainstATinyLead) {
  Add("close", {99});
  const TuneResult result = Search();
  EXPECT_FALSE(result.improved);
  EXPECT_EQ(result.entry.variant.family, "heuristic");
}

TEST_F(TunerTest, KeepsTheHeuristicAgainstOneLuckyTiming) {
  Add("lucky", {10, 105, 105, 105, 105, 105});
  EXPECT_FALSE(Search().improved);
}

TEST_F(TunerTest, KeepsTheHeuristicWhenRoundsDisagree) {
  Add("erratic", {90, 70, 110});
  EXPECT_FALSE(Search().improved);
}

TEST_F(TunerTest, KeepsTheHeuristicWhenSamplesAreSpreadWide) {
  Add("good", {90});
  spread_us_ = 6;
  EXPECT_FALSE(Search().improved);
  spread_us_ = 4;
  EXPECT_TRUE(Search().improved);
}

TEST_F(TunerTest, EffortSetsHowFarDownTheListItGoes) {
  for (int i = 1; i <= 40; ++i) Add(absl::StrCat("v", i), {90.0 - i});
  EXPECT_EQ(Search({.effort = Effort::kQuick}).entry.variant.family, "v8");
  EXPECT_EQ(Search({.effort = Effort::kNormal}).entry.variant.family, "v32");
  EXPECT_EQ(Search({.effort = Effort::kExhaustive}).entry.variant.family, "v40");
}

TEST_F(TunerTest, StopsAtTheBudgetWithTheBestSoFar) {
  for (int i = 1; i <= 10; ++i) Add(absl::StrCat("v", i), {90.0 - i});
  std::vector<std::string> progress;
  const auto record = [&](int done, int total) {
    progress.push_back(absl::StrCat(done, "/", total));
  };
  EXPECT_EQ(Search({.budget_seconds = 4, .progress = record}).entry.variant.family, "v2");
  EXPECT_THAT(progress, ElementsAre("1/11", "2/11"));
  EXPECT_EQ(Search({.budget_seconds = 0}).tried, 0);
}

TEST_F(TunerTest, RefusesABudgetThatIsNoTime) {
  for (const double budget : {-1.0, std::nan("")}) {
    EXPECT_THAT(Tune(context_, problem_, Product(), {.budget_seconds = budget}).status().ToString(),
                HasSubstr("INVALID_ARGUMENT: tune: the budget is"));
  }
}

}  // namespace
}  // namespace tessera
