#include "cl/kernels/recipes.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status.h"

namespace tessera {

absl::Status Append(Recipe& recipe, absl::StatusOr<Launch> launch) {
  if (!launch.ok()) return launch.status();
  recipe.launches.push_back(*std::move(launch));
  return absl::OkStatus();
}

absl::Status AddDerived(Recipe& recipe, const TensorInfo& source, TensorView& derived,
                        absl::StatusOr<Launch> launch) {
  TESSERA_RETURN_IF_ERROR(Append(recipe, std::move(launch)));
  if (source.constant) recipe.launches.back().phase = Launch::Phase::kBind;
  recipe.temporaries.push_back({derived.source, derived.info, source.constant});
  derived.info.constant = source.constant;
  return absl::OkStatus();
}

void AppendPart(Recipe& recipe, Recipe part) {
  const std::string own_prefix = absl::StrCat("part", recipe.launches.size(), "_");
  std::map<std::string, std::string> names;
  for (Temporary& temporary : part.temporaries) {
    const bool shared = !temporary.persistent && temporary.info.storage == Storage::kBuffer;
    std::string& name = names[temporary.name];
    temporary.name = name = (shared ? "parts_" : own_prefix) + temporary.name;
    const auto same = std::ranges::find(recipe.temporaries, name, &Temporary::name);
    if (same == recipe.temporaries.end()) {
      recipe.temporaries.push_back(std::move(temporary));
    } else if (same->info.span_bytes() < temporary.info.span_bytes()) {
      same->info = temporary.info;
    }
  }
  for (Launch& launch : part.launches) {
    for (auto& [argument, view] : launch.tensors) {
      if (const auto name = names.find(view.source); name != names.end())
        view.source = name->second;
    }
    recipe.launches.push_back(std::move(launch));
  }
  if (part.numerics.precision != Precision::kFull)
    recipe.numerics.precision = part.numerics.precision;
  recipe.numerics.matrix_unit |= part.numerics.matrix_unit;
}

absl::Status CheckGroupFits(const DeviceInfo& device, int threads, int64_t local_bytes,
                            int64_t most_local_bytes) {
  if (threads > device.max_work_group_size) {
    return Unimplemented("it needs a work-group size of ", threads, ", above the device's ",
                         device.max_work_group_size);
  }
  if (local_bytes <= most_local_bytes) return absl::OkStatus();
  return Unimplemented("it needs ", local_bytes, " bytes of local memory, above the device's ",
                       most_local_bytes);
}

absl::StatusOr<Recipe> WithVariantInError(const Problem& problem, const Variant& variant,
                                          absl::StatusOr<Recipe> recipe) {
  if (recipe.ok()) return recipe;
  return WithContext(absl::StrCat(problem.op().name(), ": variant ", FormatVariant(variant)),
                     recipe.status());
}

}  // namespace tessera
