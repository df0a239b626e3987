#include "cl/runtime/bundle.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cl/runtime/program_cache.h"
#include "core/math.h"

namespace tessera {
namespace {

// A later process loads a whole bundle for any kernel of it.
constexpr int64_t kMostKernels = 16;

std::string Heading(absl::string_view name) { return absl::StrCat("__kernel void ", name, "("); }

// True of all that the writer emits: it sets the one pragma that matters, and defines no macro.
bool CanShareAProgram(const KernelSource& source) {
  return absl::StartsWith(source.text, "#pragma OPENCL FP_CONTRACT OFF\n") &&
         absl::StrContains(source.text, Heading(source.name)) &&
         !absl::StrContains(absl::StrReplaceAll(source.text, {{"#pragma ", ""}}), '#');
}

KernelSource WithoutText(const KernelSource& source) {
  return {
      .name = "bundle", .build_options = source.build_options, .binary_edits = source.binary_edits};
}

}  // namespace

std::vector<Bundle> SplitIntoBundles(std::span<const KernelSource> sources, size_t wanted) {
  std::set<std::string> seen;
  std::map<std::string, Bundle> alike;  // By how they are built.
  for (const KernelSource& source : sources) {
    const std::string digest = SourceDigest(source);
    if (!seen.insert(digest).second) continue;
    alike[CanShareAProgram(source) ? SourceDigest(WithoutText(source)) : digest].push_back(&source);
  }
  const int64_t most =
      std::min(CeilDiv(std::ssize(seen), static_cast<int64_t>(wanted)), kMostKernels);
  std::vector<Bundle> bundles;
  for (auto& [how, members] : alike) {
    // Dealt out longest first, so that the bundles take about equally long.
    std::ranges::stable_sort(members, std::greater(),
                             [](const KernelSource* source) { return source->text.size(); });
    const size_t first = bundles.size();
    const size_t count = CeilDiv(std::ssize(members), most);
    bundles.resize(first + count);
    for (size_t i = 0; i < members.size(); ++i) bundles[first + i % count].push_back(members[i]);
  }
  return bundles;
}

std::string NameInBundle(const KernelSource& source) {
  return absl::StrCat(source.name, "_", SourceDigest(source).substr(0, 12));
}

KernelSource SourceOf(const Bundle& bundle) {
  KernelSource joined = WithoutText(*bundle.front());
  for (const KernelSource* source : bundle) {
    const std::string name = NameInBundle(*source);
    absl::StrAppend(&joined.text, "#define Numbers Numbers_", name, "\n",
                    absl::StrReplaceAll(source->text, {{Heading(source->name), Heading(name)}}),
                    "\n#undef Numbers\n");
  }
  return joined;
}

}  // namespace tessera
