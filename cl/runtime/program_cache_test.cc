#include "cl/runtime/program_cache.h"

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cl/runtime/disk_cache.h"
#include "cl/runtime/files.h"
#include "cl/runtime/internals.h"
#include "cl/runtime/kernel.h"
#include "cl/runtime/testing.h"
#include "core/threads.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

Context CachingIn(const std::string& directory) {
  return Must(Context::Create("", {.cache_directory = directory}));
}

std::vector<std::string> FilesIn(const std::string& directory) {
  std::vector<std::string> files;
  for (const fs::path& path : fs::directory_iterator(directory)) files.push_back(path.string());
  return files;
}

void Overwrite(const std::string& path, const std::string& contents) {
  Must(ReplaceFile(path, contents, /*durable=*/false));
}

// Runs the kernel, checks its result, and returns how the context has got its programs.
CacheStatistics RunAffine(const Context& context, const KernelSource& source = AffineSource()) {
  const Tensor x = IotaTensor(context, {1, 2});
  Kernel kernel = Must(Kernel::Create(context, source));
  Must(kernel.Bind({.tensors = {{"x", x}, {"y", x}}, .window = Window::Of({2, 1})}));
  Must(kernel.Enqueue());
  EXPECT_THAT(ValuesOf(x), testing::ElementsAre(2, 4));
  return context.cache_statistics();
}

// Also guards against using a program of a context that has been destroyed.
TEST(ProgramCache, ServesFromMemoryAndThenANewContextFromDisk) {
  {
    const Context first = CachingIn(ScratchPath());
    EXPECT_EQ(RunAffine(first).compiled, 1);
    EXPECT_EQ(RunAffine(first).memory_hits, 1);
  }
  const CacheStatistics second = RunAffine(CachingIn(ScratchPath()));
  EXPECT_EQ(second.disk_hits, 1);
  EXPECT_EQ(second.memory_hits + second.compiled, 0);
}

// The affine kernel as the writer would spell it, with its factor in the text.
KernelSource Bundled(const std::string& factor) {
  KernelSource source = AffineSource();
  source.text = "#pragma OPENCL FP_CONTRACT OFF\n" +
                absl::StrReplaceAll(
                    source.text, {{"kernel void", "__kernel void"}, {"factor * ", factor + " * "}});
  return source;
}

void BuildTogether(const Context& context, const std::vector<KernelSource>& sources) {
  double last = 0;
  RuntimeInternals::BuildTogether(context, sources, [&](double share) { last = share; });
  EXPECT_EQ(last, 1);
}

TEST(ProgramCache, ANewContextFindsOneKernelOfABundle) {
  std::vector<KernelSource> sources = {Bundled("2")};
  for (size_t i = 1; i < 2 * CoreCount(); ++i) sources.push_back(Bundled(absl::StrCat(i + 2)));
  const Context first = CachingIn(ScratchPath());
  EXPECT_FALSE(RuntimeInternals::HasProgram(first, sources[0], SourceDigest(sources[0])));
  BuildTogether(first, sources);
  EXPECT_LE(RunAffine(first, sources[0]).compiled, CoreCount());
  const CacheStatistics second = RunAffine(CachingIn(ScratchPath()), sources[0]);
  EXPECT_EQ(second.disk_hits, 1);
  EXPECT_EQ(second.compiled, 0);
}

TEST(ProgramCache, AKernelThatDoesNotBuildSpoilsNoOtherOfItsBundle) {
  const Context context = CachingIn("");
  std::vector<KernelSource> sources = {Bundled("2")};
  for (size_t i = 1; i < 2 * CoreCount(); ++i) sources.push_back(Bundled(absl::StrCat("typo", i)));
  BuildTogether(context, sources);
  RunAffine(context, sources[0]);
  EXPECT_THAT(Kernel::Create(context, sources[1]).status().message(), testing::HasSubstr("typo1"));
}

TEST(Bundles, HoldEachKernelOnceAndOnlyWithThoseThatCannotAffectIt) {
  std::vector<KernelSource> sources = {Bundled("2"), Bundled("3"), Bundled("2"), Bundled("4"),
                                       Bundled("5")};
  sources[3].text += "#define x y";
  sources[4].build_options = "-cl-fast-relaxed-math";
  EXPECT_THAT(SplitIntoBundles(sources, 1),
              testing::UnorderedElementsAre(Bundle{sources.data(), &sources[1]},
                                            Bundle{&sources[3]}, Bundle{&sources[4]}));
}

TEST(ProgramCache, RebuildsABadEntry) {
  RunAffine(CachingIn(ScratchPath()));
  const std::string path = FilesIn(ScratchPath()).at(0);
  const std::string whole = Must(ReadFile(path));
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 1;
  for (const std::string& bad : {std::string(), whole.substr(0, whole.size() - 1), flipped}) {
    Overwrite(path, bad);
    EXPECT_EQ(RunAffine(CachingIn(ScratchPath())).compiled, 1);
  }
  DiskCache(ScratchPath(), 1 << 20).Write(fs::path(path).stem(), "whole, but no program");
  EXPECT_EQ(RunAffine(CachingIn(ScratchPath())).compiled, 1);
  EXPECT_EQ(RunAffine(CachingIn(ScratchPath())).disk_hits, 1);
}

TEST(ProgramCache, WorksWithoutAUsableDirectory) {
  Overwrite(ScratchPath(), "a file");
  for (const std::string& directory : {std::string(), ScratchPath()}) {
    RunAffine(CachingIn(directory));
    EXPECT_EQ(RunAffine(CachingIn(directory)).compiled, 1);
  }
  EXPECT_EQ(Must(ReadFile(ScratchPath())), "a file");
}

TEST(ProgramCache, KeysOnOptionsAndEdits) {
  const Context context = CachingIn(ScratchPath());
  KernelSource source = AffineSource();
  RunAffine(context, source);
  source.build_options = "-DUNUSED";
  EXPECT_EQ(RunAffine(context, source).compiled, 2);
  source.binary_edits = {{"affine", "affine"}};
  EXPECT_EQ(RunAffine(context, source).compiled, 3);
  EXPECT_EQ(FilesIn(ScratchPath()).size(), 3);
  EXPECT_EQ(RunAffine(CachingIn(ScratchPath()), source).disk_hits, 1);
  source.binary_edits = {{"no binary has this", ""}};
  ExpectUnimplemented(RuntimeInternals::GetProgram(context, source), "no binary has this");
}

TEST(ProgramCache, KeysOnDeviceAndDriver) {
  Device device = Must(SelectDevice());
  for (std::string* field : {&device.info.name, &device.info.driver_version, &device.info.name}) {
    *field += "+";
    const Context context = Must(Context::Create(device, {.cache_directory = ScratchPath()}));
    EXPECT_EQ(RunAffine(context).compiled, 1);
  }
}

TEST(ProgramCache, KeysOnTheBuildOfTheDriver) {
  const Context& context = TestContext();
  if (context.info().platform == "Portable Computing Language") {
    EXPECT_NE(Must(DriverBuildOf(context.device())), "");
  }
  const auto compiled = [&](const char* build) {
    ProgramCache cache(context.get(), {context.device(), context.info()}, build,
                       DiskCache(ScratchPath(), 1 << 30));
    const KernelSource idle = {.name = "idle", .text = "kernel void idle() {}"};
    Must(cache.Get(idle, SourceDigest(idle)));
    return cache.statistics().compiled;
  };
  EXPECT_EQ(compiled("Monday's"), 1);
  EXPECT_EQ(compiled("Tuesday's"), 1);
  EXPECT_EQ(compiled("Monday's"), 0);
}

TEST(ProgramCache, ABuildFailureCarriesTheLog) {
  const KernelSource source = {.name = "bad", .text = "kernel void bad() { misspelt_name; }"};
  ExpectError(Kernel::Create(TestContext(), source).status(), absl::StatusCode::kInternal,
              "misspelt_name");
}

TEST(ProgramCache, ThreadsCompileEachProgramOnce) {
  const Context context = CachingIn(ScratchPath());
  std::vector<std::jthread> threads;
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([&, i] {
      KernelSource source = AffineSource();
      source.build_options = i % 2 == 0 ? "" : "-DUNUSED";
      RunAffine(context, source);
    });
  }
  threads.clear();
  EXPECT_EQ(context.cache_statistics().compiled, 2);
  EXPECT_EQ(context.cache_statistics().memory_hits, 6);
}

// Starts this binary again, to run one of the disabled tests below.
FILE* StartChild(const std::string& environment, const char* test) {
  const std::string command = absl::StrCat(
      "env -u XML_OUTPUT_FILE -u TEST_PREMATURE_EXIT_FILE ", environment, " '",
      fs::read_symlink("/proc/self/exe").string(),
      "' --gtest_also_run_disabled_tests --gtest_brief=1 --gtest_filter=Child.DISABLED_", test);
  return popen(command.c_str(), "w");
}

TEST(Child, DISABLED_Build) { RunAffine(CachingIn(std::getenv("SHARED_CACHE"))); }

TEST(ProgramCache, EightProcessesShareOneDirectory) {
  std::vector<FILE*> children;
  for (int i = 0; i < 8; ++i) {
    const std::string own = absl::StrCat(ScratchPath(), i);
    fs::create_directory(own);
    children.push_back(StartChild(
        absl::StrCat("TEST_TMPDIR='", own, "' SHARED_CACHE='", ScratchPath(), "'"), "Build"));
  }
  for (FILE* child : children) EXPECT_EQ(pclose(child), 0);
  EXPECT_EQ(FilesIn(ScratchPath()).size(), 1);
  EXPECT_EQ(RunAffine(CachingIn(ScratchPath())).disk_hits, 1);
}

TEST(Child, DISABLED_FindDirectory) {
  setenv("HOME", "/home/user", /*replace=*/1);
  setenv("XDG_CACHE_HOME", "/xdg", /*replace=*/1);
  setenv("TESSERA_CACHE_DIR", "", /*replace=*/1);
  EXPECT_EQ(DefaultCacheDirectory(), "");
  unsetenv("TESSERA_CACHE_DIR");
  EXPECT_EQ(DefaultCacheDirectory(), "/xdg/tessera");
  setenv("XDG_CACHE_HOME", "relative", /*replace=*/1);
  EXPECT_EQ(DefaultCacheDirectory(), "/home/user/.cache/tessera");
}

TEST(DiskCache, DirectoryFollowsTheEnvironment) {
  EXPECT_EQ(pclose(StartChild("", "FindDirectory")), 0);
}

TEST(DiskCache, TrimsTheLeastRecentlyUsedOfItsOwnFiles) {
  const DiskCache cache(ScratchPath(), 2500);
  const std::string blob(1000, '\n');
  cache.Write("a", blob);
  Overwrite(ScratchPath() + "/notes", std::string(5000, 'x'));
  cache.Write("b", blob);
  EXPECT_EQ(cache.Read("a"), blob);
  cache.Write("c", blob);
  cache.Write("too_large", blob + blob + blob);
  EXPECT_EQ(cache.Read("a"), blob);
  EXPECT_EQ(cache.Read("b"), std::nullopt);
  EXPECT_EQ(cache.Read("c"), blob);
  EXPECT_EQ(cache.Read("too_large"), std::nullopt);
  EXPECT_TRUE(fs::exists(ScratchPath() + "/notes"));
}

TEST(DiskCache, StaysNearItsCapUnderManySmallEntries) {
  constexpr int64_t kCap = 1 << 16;
  const DiskCache cache(ScratchPath(), kCap);
  for (int i = 1; i <= 2000; ++i) {
    cache.Write(std::to_string(i), std::string(100, 'x'));
    if (i % 500 != 0) continue;
    uintmax_t total = 0;
    for (const auto& file : FilesIn(ScratchPath())) total += fs::file_size(file);
    EXPECT_GT(total, kCap * 0.9);
    EXPECT_LT(total, kCap * 1.1);
  }
}

}  // namespace
}  // namespace tessera
