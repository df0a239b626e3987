#include "cl/kernels/recipe_writer.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "cl/targets/lowerings.h"
#include "cl/targets/profile.h"
#include "core/status.h"

namespace tessera {
namespace {

struct Width {
  int width = 1;
};

}  // namespace

RecipeWriter::RecipeWriter(const DeviceInfo& device)
    : device_(device), lowering_(LoweringFor(device)) {}

void RecipeWriter::Add(absl::StatusOr<Launch> launch) {
  if (Check(launch.status()) && launch->window.iterations() > 0)
    recipe_.launches.push_back(*std::move(launch));
}

bool RecipeWriter::Check(const absl::Status& status) {
  status_.Update(status);
  return status.ok();
}

bool RecipeWriter::CheckGroup(int threads, int64_t local_bytes) {
  return Check(CheckGroupFits(device_, threads, local_bytes, device_.local_memory_bytes));
}

TensorView RecipeWriter::Scratch(const std::string& name, DataType type, const Dims& shape) {
  const bool taken = std::ranges::count(recipe_.temporaries, name, &Temporary::name) > 0;
  TensorView view{taken ? absl::StrCat(name, recipe_.temporaries.size()) : name, {type, shape}};
  // Flat, since the shape may have any rank.
  recipe_.temporaries.push_back(
      {view.source, {type, {std::max<int64_t>(view.info.elements(), 1)}}});
  return view;
}

TensorView RecipeWriter::Table(const std::string& name, DataType type, const Dims& shape,
                               const std::vector<double>& values) {
  TensorView view = Scratch(name, type, shape);
  Temporary& table = recipe_.temporaries.back();
  table.persistent = true;
  table.contents = HostTensor(type, table.info.shape, values);
  return view;
}

absl::StatusOr<Recipe> RecipeWriter::Finish() {
  TESSERA_RETURN_IF_ERROR(status_);
  return std::move(recipe_);
}

int PreferredWidth(const DeviceInfo& device, DataType type) {
  return std::max(ProfileOf(device).least_vector_width, 16 / SizeOf(type));
}

bool HasOutputElements(const Problem& problem) {
  return std::ranges::any_of(problem.outputs(), [&](const std::string& slot) {
    return problem.tensor(slot).elements() > 0;
  });
}

absl::Status CheckPowersOfTwo(const Variant& variant, const std::string& family) {
  if (variant.family != family) return InvalidArgument("the only family is ", family);
  for (const auto& [name, value] : variant.parameters) {
    if (value != 0 && !IsPowerOfTwo(value))
      return InvalidArgument(name, " is ", value, ", but must be a power of two");
  }
  return absl::OkStatus();
}

Implementation ImplementWithWidth(
    const std::function<void(RecipeWriter&, const Problem&, int width)>& write) {
  return Implement<Width>({"plain",
                           {{"width", &Width::width, 1, 16, true}},
                           [](const Problem& problem, const DeviceInfo& device) {
                             return Width{PreferredWidth(device, problem.tensor("dst").dtype)};
                           },
                           "Each work-item takes one vector.",
                           [=](RecipeWriter& r, const Problem& problem, const Width& s) {
                             write(r, problem, s.width);
                           }});
}

Implementation ImplementPlainly(const std::function<void(RecipeWriter&, const Problem&)>& write) {
  return Implement<Width>(
      {"plain",
       {},
       [](const Problem&, const DeviceInfo&) { return Width{}; },
       "The operator has no other variant.",
       [=](RecipeWriter& r, const Problem& problem, const Width&) { write(r, problem); }});
}

}  // namespace tessera
