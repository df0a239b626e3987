#include "cl/plan/packings.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <span>
#include <variant>

#include "absl/strings/str_cat.h"
#include "cl/runtime/disk_cache.h"
#include "cl/runtime/program_cache.h"

namespace tessera {
namespace {

bool Writes(const Launch& launch, const std::string& name) {
  return std::ranges::any_of(launch.kernel.arguments, [&](const KernelArgument& argument) {
    return argument.kind == KernelArgument::Kind::kStorage && argument.name == name &&
           argument.tensor.access != Access::kRead;
  });
}

std::string Geometry(const TensorInfo& info) {
  return absl::StrCat(NameOf(info.dtype), FormatDims(info.shape), "/", FormatDims(info.strides),
                      "+", info.offset, NameOf(info.storage), ";");
}

// All that decides a launch's results, but for the data in its tensors.
std::string Description(const Launch& launch) {
  std::string text = SourceDigest(launch.kernel);
  for (const KernelArgument& argument : launch.kernel.arguments) {
    if (!argument.preset.has_value()) continue;
    const auto bits = [](auto number) { return std::bit_cast<int64_t>(number); };
    absl::StrAppend(&text, std::visit(bits, *argument.preset), ",");
  }
  for (int i = 0; i < launch.window.rank(); ++i) {
    const auto [start, end, step] = launch.window.dimension(i);
    absl::StrAppend(&text, start, ":", end, ":", step, ",");
  }
  for (const auto& [name, view] : launch.tensors) absl::StrAppend(&text, Geometry(view.info));
  return text;
}

// A TMA descriptor is persistent too, but each run points it at its tensor.
std::map<std::string, Packing> Candidates(const Recipe& recipe) {
  std::map<std::string, Packing> candidates;
  for (const Temporary& temporary : recipe.temporaries) {
    if (!temporary.persistent) continue;
    std::span<const std::byte> bytes;
    if (temporary.contents.has_value()) bytes = temporary.contents->bytes();
    const std::string geometry = Geometry(temporary.info);
    candidates[temporary.name] = {
        temporary.name,
        Digest(std::array<absl::string_view, 2>{
            geometry, {reinterpret_cast<const char*>(bytes.data()), bytes.size()}})};
  }
  for (const Launch& launch : recipe.launches) {
    if (launch.phase != Launch::Phase::kRun || candidates.empty()) continue;
    for (const auto& [name, view] : launch.tensors) {
      if (Writes(launch, name)) candidates.erase(view.source);
    }
  }
  return candidates;
}

}  // namespace

bool Packings::Includes(const Launch& launch) const {
  return launch.phase == Launch::Phase::kBind &&
         std::ranges::any_of(launch.tensors, [&](const auto& tensor) {
           return temporaries.contains(tensor.second.source);
         });
}

Packings Packings::Of(const Recipe& recipe) {
  std::map<std::string, Packing> candidates = Candidates(recipe);
  Packings packings;
  if (candidates.empty()) return packings;
  for (const auto& [name, candidate] : candidates) packings.temporaries.insert(name);
  std::set<std::string> read_later;
  for (const Launch& launch : recipe.launches) {
    if (!packings.Includes(launch)) {
      for (const auto& [name, view] : launch.tensors) read_later.insert(view.source);
      continue;
    }
    std::string text = Description(launch);
    std::vector<std::string> slots;
    for (const auto& [name, view] : launch.tensors) {
      if (const auto found = candidates.find(view.source); found != candidates.end()) {
        absl::StrAppend(&text, found->second.digest);
        slots.insert(slots.end(), found->second.slots.begin(), found->second.slots.end());
      } else if (std::ranges::count(recipe.temporaries, view.source, &Temporary::name) > 0) {
        return {};  // It needs the memory of one binding.
      } else {
        absl::StrAppend(&text, "slot");
        slots.push_back(view.source);
        packings.replaced.insert(view.source);
      }
    }
    for (const auto& [name, view] : launch.tensors) {
      if (!Writes(launch, name)) continue;
      if (!candidates.contains(view.source)) return {};
      candidates[view.source] = {view.source, Digest(std::array<absl::string_view, 2>{text, name}),
                                 slots};
    }
  }
  for (const std::string& name : read_later) {
    packings.replaced.erase(name);
    if (candidates.contains(name)) packings.results.push_back(candidates.at(name));
  }
  return packings;
}

}  // namespace tessera
