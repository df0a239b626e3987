// Cache and tuning files that are cut short or read-only, and writers that die.

#include "cl/runtime/files.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <thread>

#include "cl/plan/plan.h"
#include "cl/plan/testing.h"
#include "cl/runtime/disk_cache.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;
using ::testing::SizeIs;

// On a thread without capabilities, which permissions bind even if it is root's.
void WithoutPrivileges(const std::function<void()>& work) {
  std::thread([&] {
    __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none = {};
    ASSERT_EQ(syscall(SYS_capset, &header, none.data()), 0);
    work();
  }).join();
}

// Returns the wait status of a process whose files cannot grow past `bytes`.
int InLimitedProcess(rlim_t bytes, sighandler_t at_limit, const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit limit = {bytes, bytes};
    setrlimit(RLIMIT_FSIZE, &limit);
    std::signal(SIGXFSZ, at_limit);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

void KillAfterWriting(rlim_t bytes, const std::function<void()>& write) {
  const int status = InLimitedProcess(
      bytes, [](int) { std::raise(SIGKILL); },
      [&] {
        write();
        return true;
      });
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << status;
}

TuningTable TableOf(std::initializer_list<int64_t> widths) {
  TuningTable table;
  for (const int64_t width : widths)
    table.Set(TuningEntry::For({.name = "device"}, SextupleProblem({1, width}), {"direct"}));
  return table;
}

class Files : public testing::Test {
 protected:
  Files() {
    setenv("TESSERA_AMPERE", "0", /*replace=*/1);  // The self-tests would add programs.
    fs::create_directory(directory_);
  }
  ~Files() override {
    unsetenv("TESSERA_AMPERE");
    fs::permissions(directory_, fs::perms::owner_all);
    fs::remove_all(directory_);
  }

  std::vector<fs::path> Listing() const { return {fs::directory_iterator(directory_), {}}; }

  // Runs an operator in a new context, and checks its result.
  CacheStatistics RunWithCache() const {
    const Context context = Must(Context::Create("", {.cache_directory = directory_}));
    const Tensor x = IotaTensor(context, {1, 2});
    Must(RunOnce(context, Sextuple(), {{"x", x}, {"y", x}}, {.variant = {{"direct"}}}));
    EXPECT_THAT(ValuesOf(x), testing::ElementsAre(6, 12));
    return context.cache_statistics();
  }

  const std::string directory_ = ScratchPath();
  const std::string tuning_ = directory_ + "/tuning.jsonl";
};

TEST_F(Files, ACacheEntryCutAtAnyByteIsAMiss) {
  const DiskCache cache(directory_, 1 << 20);
  cache.Write("key", "two\nlines");
  const fs::path entry = Listing().at(0);
  EXPECT_EQ(cache.Read("key"), "two\nlines");
  for (uintmax_t bytes = fs::file_size(entry); bytes-- > 0;) {
    fs::resize_file(entry, bytes);
    EXPECT_EQ(cache.Read("key"), std::nullopt) << bytes;
  }
}

TEST_F(Files, AReadOnlyCacheIsReadAndNotWritten) {
  const auto read_only = fs::perms::owner_read | fs::perms::owner_exec;
  fs::permissions(directory_, read_only);
  WithoutPrivileges([&] { EXPECT_EQ(RunWithCache().compiled, 1); });
  EXPECT_THAT(Listing(), SizeIs(0));

  fs::permissions(directory_, fs::perms::owner_all);
  RunWithCache();
  fs::permissions(Listing().at(0), fs::perms::owner_read);
  fs::permissions(directory_, read_only);
  WithoutPrivileges([&] { EXPECT_EQ(RunWithCache().disk_hits, 1); });
}

TEST_F(Files, AKilledWriterLeavesTheCacheWhole) {
  RunWithCache();
  const std::string key = Listing().at(0).stem();
  const DiskCache cache(directory_, 1 << 20);
  const std::string program = cache.Read(key).value_or("");
  KillAfterWriting(program.size() / 2, [&] { cache.Write(key, program); });
  EXPECT_EQ(RunWithCache().disk_hits, 1);

  fs::remove(absl::StrCat(directory_, "/", key, ".tessera-program"));
  KillAfterWriting(program.size() / 2, [&] { cache.Write(key, program); });
  EXPECT_THAT(Listing(), SizeIs(2));
  EXPECT_EQ(RunWithCache().compiled, 1);
  EXPECT_EQ(RunWithCache().disk_hits, 1);
  // What the dead left counts against the cache's size.
  DiskCache(directory_, 100).Write("small", "");
  EXPECT_THAT(Listing(), SizeIs(1));
}

TEST_F(Files, ATuningFileCutAtAnyByteKeepsItsWholeLines) {
  const std::string text = TableOf({1, 2}).Format();
  for (size_t bytes = 1; bytes < text.size(); ++bytes) {
    SCOPED_TRACE(bytes);
    const std::string kept = text.substr(0, bytes);
    const absl::StatusOr<TuningTable> table = TuningTable::Parse(kept);
    const int64_t whole_lines = std::ranges::count(kept, '}');
    if (whole_lines == 0) {
      ExpectInvalid(table, "not a tuning file");
      continue;
    }
    EXPECT_THAT(Must(table).entries(), SizeIs(whole_lines - 1));
    EXPECT_THAT(table->warnings(), SizeIs(kept.ends_with('}') || kept.ends_with('\n') ? 0 : 1));
  }
  Must(ReplaceFile(tuning_, text.substr(0, text.size() - 9), /*durable=*/false));
  Must(TableOf({3}).Save(tuning_));
  EXPECT_EQ(Must(TuningTable::Load(tuning_)).entries(), TableOf({1, 3}).entries());
}

TEST_F(Files, AReadOnlyTuningFileIsReadAndNotReplaced) {
  Must(TableOf({1}).Save(tuning_));
  for (const std::string& path : {tuning_, directory_}) {
    fs::permissions(path, fs::perms::owner_read | fs::perms::owner_exec);
    WithoutPrivileges([&] {
      ExpectError(TableOf({2}).Save(tuning_), absl::StatusCode::kPermissionDenied, "tuning.jsonl");
      EXPECT_EQ(Must(TuningTable::Load(tuning_)).entries(), TableOf({1}).entries());
    });
    fs::permissions(path, fs::perms::owner_all);
  }
  EXPECT_THAT(Listing(), SizeIs(1));
}

TEST_F(Files, AKilledWriterLeavesTheTuningFileWholeAndUnlocked) {
  Must(TableOf({1}).Save(tuning_));
  const std::string before = Must(ReadFile(tuning_));
  const TuningTable more = TableOf({2});
  for (const size_t bytes : {size_t{0}, size_t{10}, TableOf({1, 2}).Format().size() - 1}) {
    KillAfterWriting(bytes, [&] { more.Save(tuning_).IgnoreError(); });
    EXPECT_EQ(Must(ReadFile(tuning_)), before);
  }
  Must(more.Save(tuning_));
  EXPECT_EQ(Must(TuningTable::Load(tuning_)).entries(), TableOf({1, 2}).entries());
}

TEST_F(Files, AWriteThatRunsOutOfRoomLeavesNothing) {
  const TuningTable table = TableOf({1});
  Must(table.Save(tuning_));
  EXPECT_EQ(InLimitedProcess(10, SIG_IGN,
                             [&] {
                               DiskCache(directory_, 1 << 20).Write("key", "blob");
                               return !table.Save(tuning_).ok();
                             }),
            0);
  EXPECT_THAT(Listing(), SizeIs(1));
  EXPECT_EQ(Must(ReadFile(tuning_)), table.Format());
}

}  // namespace
}  // namespace tessera
