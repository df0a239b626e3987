#include "cl/plan/tuning_table.h"

#include <filesystem>
#include <thread>

#include "absl/strings/str_replace.h"
#include "cl/plan/testing.h"
#include "cl/runtime/files.h"
#include "core/ops/case_line.h"
#include "core/ops/matrix.h"

namespace tessera {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

DeviceInfo Named(const std::string& name) { return {.name = name, .driver_version = "1.0"}; }

TuningTable TableFor(const std::string& device, double median_us = 1.5, int m0 = 4) {
  TuningEntry entry = TuningEntry::For(Named(device), SextupleProblem(), {"direct", {{"m0", m0}}});
  entry.median_us = median_us;
  TuningTable table;
  table.Set(entry);
  return table;
}

TEST(TuningTable, ReadsVersion1) {
  const TuningTable table = Must(TuningTable::Parse(R"({"tessera_tuning":1}
      {"device":"d","driver":"7","problem":"p","variant":"f:m0=4","median_us":2,"heuristic_us":3.5})"));
  EXPECT_THAT(table.entries(), ElementsAre(TuningEntry{"d", "7", "p", {"f", {{"m0", 4}}}, 2, 3.5}));
}

TEST(TuningTable, KeysOnDeviceDriverAndProblem) {
  const TuningTable table = TableFor("a");
  DeviceInfo updated = Named("a");
  updated.driver_version = "2.0";
  EXPECT_NE(table.Find(Named("a"), SextupleProblem()), nullptr);
  EXPECT_EQ(table.Find(Named("b"), SextupleProblem()), nullptr);
  EXPECT_EQ(table.Find(Named("a"), SextupleProblem({3, 3})), nullptr);
  EXPECT_EQ(table.Find(updated, SextupleProblem()), nullptr);
  EXPECT_NE(table.FindStale(updated, SextupleProblem()), nullptr);
  EXPECT_EQ(table.FindStale(updated, SextupleProblem({1, 3})), nullptr);
}

TEST(TuningTable, FindsTheNearestSizesThatBeatTheHeuristic) {
  TuningTable table;
  for (const auto& [rows, heuristic_us] : {std::pair{100, 2.0}, {140, 2.0}, {128, 1.0}}) {
    TuningEntry entry =
        TuningEntry::For(Named("a"), SextupleProblem({rows, 3}), {"direct", {{"m0", rows}}});
    entry.median_us = 1;
    entry.heuristic_us = heuristic_us;
    table.Set(entry);
  }
  const auto nearby = [&](const char* device, const Dims& shape) {
    const TuningEntry* entry = table.FindNearby(Named(device), SextupleProblem(shape));
    return entry != nullptr ? FormatVariant(entry->variant) : "";
  };
  EXPECT_EQ(nearby("a", {110, 3}), "direct:m0=100");
  EXPECT_EQ(nearby("a", {127, 4}), "direct:m0=140");
  EXPECT_EQ(nearby("a", {211, 3}), "");
  EXPECT_EQ(nearby("a", {100, 1}), "");
  EXPECT_EQ(nearby("b", {110, 3}), "");
}

Problem ProblemAt(int64_t offset, const Dims& shape = {2, 3}, bool constant = false) {
  TensorInfo x = F32(shape);
  x.offset = offset;
  x.constant = constant;
  return Must(Problem::Create(Sextuple(), {{"x", x}}));
}

TEST(TuningTable, KeysOnlyOnWhatCanChangeTheRanking) {
  const auto key = [](const Problem& problem) {
    return TuningEntry::For(Named("a"), problem, {}).problem;
  };
  EXPECT_NE(TableFor("a").Find(Named("a"), ProblemAt(4096 + 32)), nullptr);
  EXPECT_EQ(key(ProblemAt(6)), key(ProblemAt(1002)));
  EXPECT_NE(key(ProblemAt(6)), key(ProblemAt(7)));
  EXPECT_NE(key(ProblemAt(0, {2, 3}, true)), key(ProblemAt(0)));
  EXPECT_EQ(key(ProblemAt(0, {3}, true)), key(ProblemAt(0, {3})));
}

TEST(TuningTable, FindsEntriesThatAreKeyedOnAnExactOffset) {
  TuningTable table;
  table.Set({"a", "1.0", FormatProblem(ProblemAt(4096)), {"direct"}});
  EXPECT_NE(table.Find(Named("a"), ProblemAt(4096)), nullptr);
  EXPECT_NE(table.FindStale({.name = "a", .driver_version = "2.0"}, ProblemAt(4096)), nullptr);
}

TEST(TuningTable, FindsEntriesThatLeaveOutAFormerDefault) {
  const auto relu6 = MatMul{.activation = {Activation::Kind::kClamp, 0, 6}};
  const Problem problem = Must(Problem::Create(relu6, {{"a", F32({3})}, {"b", F32({3})}}));
  TuningTable table;
  table.Set(
      {"a", "1.0", "matmul dtype=f32 a=3 b=3 activation=clamp activation_beta=6", {"native"}});
  EXPECT_NE(table.Find(Named("a"), problem), nullptr);
}

TEST(TuningTable, ReadsFilesAsEditorsSaveAndJoinThem) {
  TuningTable both = TableFor("a \"quoted\"\nnäme");
  const std::string joined =
      "\xEF\xBB\xBF" + both.Format() + "\n\xEF\xBB\xBF" + TableFor("b").Format();
  both.Merge(TableFor("b"));
  const TuningTable read = Must(TuningTable::Parse(absl::StrReplaceAll(joined, {{"\n", "\r\n"}})));
  EXPECT_EQ(read.entries(), both.entries());
  EXPECT_TRUE(read.warnings().empty());
  EXPECT_TRUE(Must(TuningTable::Parse("")).entries().empty());
}

TEST(TuningTable, ADamagedLineCostsOnlyItself) {
  const std::string good = TableFor("a").Format();
  const std::string line = good.substr(good.find('\n') + 1);
  for (const std::string& bad :
       {line.substr(0, 40), std::string("\xFF\0", 2),
        std::string(100000, '[') + std::string(100000, ']'),
        absl::StrReplaceAll(line, {{"m0=4", "m0=x"}}), absl::StrReplaceAll(line, {{"1.5", "-1"}}),
        absl::StrReplaceAll(line, {{"1.5", "1e999"}}),
        absl::StrReplaceAll(line, {{"sextuple ", "sextuple\u00a0"}}),
        absl::StrReplaceAll(line, {{"sextuple ", " sextuple "}}),
        absl::StrReplaceAll(line, {{"\"a\"", "7"}})}) {
    const TuningTable table = Must(TuningTable::Parse(good + bad + "\n" + TableFor("b").Format()));
    EXPECT_EQ(table.entries().size(), 2);
    EXPECT_THAT(table.warnings(), ElementsAre(HasSubstr("line 3")));
  }
}

TEST(TuningTable, PassesOverUnknownKeysAndBoundsTheDamage) {
  std::string text = "{\"tessera_tuning\":1}\n{";
  for (int i = 0; i < 200'000; ++i) text += "\"" + std::to_string(i) + "\":[{}],";
  text += R"("device":"d","driver":"1","problem":"fill","variant":"plain",)"
          R"("median_us":1,"heuristic_us":2})";
  text += "\n{\"a\":" + std::string(1'000'000, '[') + "\n";
  const TuningTable table = TuningTable::Parse(text).value();
  EXPECT_EQ(table.entries().size(), 1);
  EXPECT_EQ(table.warnings().size(), 1);
  for (int i = 0; i < 100'000; ++i) text += "x\n";
  EXPECT_THAT(TuningTable::Parse(text).status().ToString(),
              testing::HasSubstr("over 100000 damaged lines"));
}

TEST(TuningTable, MergeKeepsTheFaster) {
  TuningTable table = TableFor("a", 2, 1);
  table.Merge(TableFor("a", 1, 2));
  table.Merge(TableFor("a", 3, 3));
  EXPECT_EQ(table.entries(), TableFor("a", 1, 2).entries());
}

TEST(TuningTable, SavingKeepsAllThatTheFileHeld) {
  const std::string link = ScratchPath() + ".link";
  Must(ReplaceFile(ScratchPath(), TableFor("other").Format() + "{damaged", /*durable=*/false));
  std::filesystem::create_symlink(ScratchPath(), link);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([&, i] { Must(TableFor(std::to_string(i)).Save(link)); });
  }
  threads.clear();
  Must(TableFor("0", 9).Save(ScratchPath()));
  const TuningTable table = Must(TuningTable::Load(ScratchPath()));
  EXPECT_EQ(table.entries().size(), 9);
  EXPECT_EQ(table.entries()[0].median_us, 9);
  EXPECT_THAT(Must(ReadFile(link)), HasSubstr("{damaged"));
  EXPECT_TRUE(std::filesystem::is_symlink(link));
}

TEST(TuningTable, RefusesAndSparesOtherFiles) {
  for (const auto& [text, cause] : {std::pair{"{\"tessera_tuning\":2}\n", "version 2"},
                                    {"{\"tessera_tuning\":\"1\"}\n", "positive integer"},
                                    {"name,m,n,k\n", "not a tuning file"},
                                    {"\xFF\xFE{", "UTF-16"}}) {
    Must(ReplaceFile(ScratchPath(), text, /*durable=*/false));
    EXPECT_THAT(TuningTable::Load(ScratchPath()).status().ToString(), HasSubstr(cause));
    EXPECT_THAT(TableFor("a").Save(ScratchPath()).ToString(), HasSubstr(cause));
    EXPECT_EQ(Must(ReadFile(ScratchPath())), text);
  }
  std::filesystem::resize_file(ScratchPath(), 1 << 30);
  ExpectInvalid(TuningTable::Load(ScratchPath()), "at most 64 MiB");
  std::filesystem::remove(ScratchPath());
}

TEST(TuningTable, NamesAPathThatCannotBeUsed) {
  ExpectError(TuningTable::Load(ScratchPath()).status(), absl::StatusCode::kNotFound,
              ScratchPath().c_str());
  EXPECT_THAT(TableFor("a").Save(ScratchPath() + "/file").ToString(), HasSubstr("cannot write"));
  EXPECT_THAT(TuningTable::Load(testing::TempDir()).status().ToString(), HasSubstr("directory"));
  Must(TableFor("a").Save(ScratchPath()));
  EXPECT_EQ(Must(TuningTable::Load(ScratchPath())).entries().size(), 1);
}

}  // namespace
}  // namespace tessera
