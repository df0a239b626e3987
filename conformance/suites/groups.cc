#include "conformance/suites/groups.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "conformance/tile.h"
#include "core/math.h"

namespace tessera::conformance {
namespace {

constexpr Alignment kAlignments[] = {Alignment::kAligned, Alignment::kRaggedK,
                                     Alignment::kUnaligned};

struct Listed {
  Variant variant;
  std::vector<std::string> types;  // For which it is listed.
};

// By family, in the order listed.
std::map<std::string, std::vector<Listed>> ListVariants(const Sweepable& sweepable,
                                                        SuiteBuilder& suite) {
  std::map<std::string, std::vector<Listed>> families;
  std::map<std::string, size_t> positions;
  for (const std::string& type : sweepable.types) {
    for (const std::string& problem : sweepable.problems) {
      for (const Variant& variant : suite.VariantsFor(absl::StrCat(problem, " ", type))) {
        std::vector<Listed>& family = families[variant.family];
        const auto [position, added] = positions.emplace(FormatVariant(variant), family.size());
        if (added) family.push_back({.variant = variant});
        std::vector<std::string>& types = family[position->second].types;
        if (types.empty() || types.back() != type) types.push_back(type);
      }
    }
  }
  return families;
}

// Few of a family's variants that hold every value of every parameter, those that hold the most
// first. Leaving a parameter out counts as one of its values.
std::vector<Listed> CoverValues(const std::vector<Listed>& family) {
  std::set<std::string> keys;
  for (const Listed& listed : family) {
    for (const auto& [key, value] : listed.variant.parameters) keys.insert(key);
  }
  std::set<std::pair<std::string, int>> covered;
  const auto uncovered = [&](const Listed& listed) {
    std::vector<std::pair<std::string, int>> values;
    for (const std::string& key : keys) {
      const auto found = listed.variant.parameters.find(key);
      const std::pair value(key, found == listed.variant.parameters.end() ? -1 : found->second);
      if (!covered.contains(value)) values.push_back(value);
    }
    return values;
  };
  std::vector<Listed> cover;
  while (true) {
    const Listed& best = *std::ranges::max_element(
        family, {}, [&](const Listed& listed) { return uncovered(listed).size(); });
    const auto values = uncovered(best);
    if (values.empty() && !cover.empty()) return cover;
    covered.insert(values.begin(), values.end());
    cover.push_back(best);
  }
}

void AddChoices(const Sweepable& sweepable, SuiteBuilder& suite, bool thorough,
                std::vector<Group>& groups) {
  std::set<std::string> seen;
  size_t turn = 0;
  for (const Target target : AllTargets()) {
    for (size_t p = 0; p < sweepable.problems.size(); ++p) {
      // The first problem is the most typical.
      const bool wanted = p == 0 || target == suite.device().target;
      if (!thorough && !wanted) continue;
      ++turn;
      for (size_t t = 0; t < sweepable.types.size(); ++t) {
        if (!suite.full() && t != turn % sweepable.types.size()) continue;
        const std::string& type = sweepable.types[t];
        Variant variant = suite.ChoiceFor(absl::StrCat(sweepable.problems[p], " ", type), target);
        if (!seen.insert(absl::StrCat(FormatVariant(variant), " ", type)).second) continue;
        groups.push_back({.variant = std::move(variant), .type = type});
      }
    }
  }
}

// Elements in 16 bytes.
int64_t VectorOf(const std::string& type) {
  if (absl::StartsWith(type, "dtype=f32")) return 4;
  return absl::StrContains(type, "f16") ? 8 : 16;
}

}  // namespace

const std::string& Rota::Next(const Group& group, std::span<const std::string> options) {
  const std::string& family = group.variant.family;
  const std::string aligned = absl::StrCat(family, " ", static_cast<int>(group.alignment));
  const std::array<std::string, 4> scopes = {absl::StrCat(aligned, " ", group.type), aligned,
                                             family, ""};
  const std::string& next = *std::ranges::min_element(options, {}, [&](const std::string& option) {
    std::array<int, 4> uses = {};
    for (size_t i = 0; i < scopes.size(); ++i) uses[i] = uses_[{scopes[i], option}];
    return uses;
  });
  for (const std::string& scope : scopes) ++uses_[{scope, next}];
  return next;
}

std::vector<Group> GroupsOf(const Sweepable& sweepable, SuiteBuilder& suite) {
  const bool thorough =
      suite.full() || sweepable.covers_parameters || suite.device().kind == DeviceKind::kGpu;
  std::vector<Group> groups;
  Rota types;
  const auto add = [&](const Listed& listed, Alignment alignment) {
    Group group = {.variant = listed.variant, .alignment = alignment};
    group.type = types.Next(group, listed.types);
    groups.push_back(std::move(group));
  };
  for (const auto& [name, family] : ListVariants(sweepable, suite)) {
    const std::vector<Listed> selected = suite.full() ? family : CoverValues(family);
    for (size_t i = 0; i < (thorough ? selected.size() : 1); ++i) {
      // Short of time, the three alignments at least go to different variants.
      size_t next = 0;
      for (const Alignment alignment : kAlignments) {
        add(selected[thorough ? i : next++ % selected.size()], alignment);
      }
    }
  }
  AddChoices(sweepable, suite, thorough, groups);
  return groups;
}

std::vector<Size> SizesOf(const Group& group, const SuiteBuilder& suite) {
  const Tile tile = Tile::Of(group.variant);
  const bool aligned = group.alignment == Alignment::kAligned;
  const int64_t step = aligned ? VectorOf(group.type) : 2;
  std::vector<Size> sizes;
  const auto add = [&](int64_t m, int64_t n, int64_t k, int64_t batch = 1) {
    k = std::max<int64_t>(k, 1);
    const Size size = {.batch = batch,
                       .m = std::max<int64_t>(m, 1),
                       .n = std::max<int64_t>(n, 1),
                       .k = aligned ? RoundUp(k, step) : k | 1};
    if (std::ranges::find(sizes, size) == sizes.end()) sizes.push_back(size);
  };
  // Latin squares: each pair of dimensions meets in all nine ways.
  for (int square = 0; square < (suite.full() ? 2 : 1); ++square) {
    for (int i = 0; i < 3; ++i) {
      for (int j = 0; j < 3; ++j) {
        add(tile.m + i - 1, tile.n + j - 1, tile.k + ((i + j + square) % 3 - 1) * step);
      }
    }
  }
  add(2 * tile.group_m + 1, tile.group_n + 3, tile.k + step);
  add(tile.group_m + 3, 2 * tile.group_n + 1, 2 * tile.k, /*batch=*/2);
  // Each part of k wraps the pipeline twice.
  add(std::min<int64_t>(tile.m + 1, 33), std::min<int64_t>(tile.n + 1, 35),
      (2 * tile.stages + 1) * tile.k * tile.split + step);
  add(1, tile.n + 1, 3 * tile.k);
  add(tile.m + 1, 1, 3 * tile.k);
  add(tile.m + 1, tile.n + 1, 1);
  add(1, 1, 1);
  add(37, 53, 131, /*batch=*/3);
  // Has broken tuned kernels with unequal tile sides in other libraries.
  add(10, 500, 64);
  // A persistent kernel's groups take a second tile only when there are more tiles than units.
  if (suite.device().kind == DeviceKind::kGpu && tile.stages > 1 && aligned) {
    add(suite.device().compute_units * tile.m - 1, 2 * tile.n + 1, (tile.stages + 1) * tile.k);
  }
  return sizes;
}

}  // namespace tessera::conformance
