// Puts a Recipe together from the generators' launches. As with a KernelWriter, no call fails by
// itself: Finish reports the first mistake.

#ifndef TESSERA_CL_KERNELS_RECIPE_WRITER_H_
#define TESSERA_CL_KERNELS_RECIPE_WRITER_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cl/abi/recipe.h"
#include "cl/kernels/parameters.h"
#include "cl/kernels/recipes.h"
#include "cl/writer/lowering.h"
#include "core/math.h"

namespace tessera {

class RecipeWriter {
 public:
  explicit RecipeWriter(const DeviceInfo& device);

  const DeviceInfo& device() const { return device_; }
  const writer::Lowering& lowering() const { return *lowering_; }
  Recipe& recipe() { return recipe_; }

  // Leaves out a launch whose window is empty.
  void Add(absl::StatusOr<Launch> launch);
  // Returns whether the status is OK.
  bool Check(const absl::Status& status);
  // Whether the device has work-groups of this size. If not, the recipe fails.
  bool CheckGroup(int threads, int64_t local_bytes = 0);

  // Temporaries, with a number after any name that is taken.
  TensorView Scratch(const std::string& name, DataType type, const Dims& shape);
  TensorView Table(const std::string& name, DataType type, const Dims& shape,
                   const std::vector<double>& values);

  absl::StatusOr<Recipe> Finish();

 private:
  const DeviceInfo& device_;
  std::unique_ptr<writer::Lowering> lowering_;
  Recipe recipe_;
  absl::Status status_;
};

// The elements of `type` that a work-item best moves at once.
int PreferredWidth(const DeviceInfo& device, DataType type);

// An operator whose variants are one family. Each parameter is 0 or a power of two, and a default
// Schedule is the simplest.
template <typename Schedule>
struct ScheduledKernels {
  std::string family;
  std::vector<Parameter<Schedule>> parameters;
  std::function<Schedule(const Problem&, const DeviceInfo&)> choose;
  std::string reason;
  // Not called if every output is empty.
  std::function<void(RecipeWriter&, const Problem&, const Schedule&)> write;
};

bool HasOutputElements(const Problem& problem);
absl::Status CheckPowersOfTwo(const Variant& variant, const std::string& family);

template <typename Schedule>
Implementation Implement(const ScheduledKernels<Schedule>& kernels) {
  const auto write = [=](const Problem& problem, const DeviceInfo& device,
                         const Variant& variant) -> absl::StatusOr<Recipe> {
    TESSERA_RETURN_IF_ERROR(CheckPowersOfTwo(variant, kernels.family));
    TESSERA_ASSIGN_OR_RETURN(const Schedule schedule,
                             ParseParameters(variant, Schedule{}, kernels.parameters));
    RecipeWriter r(device);
    if (HasOutputElements(problem)) kernels.write(r, problem, schedule);
    return r.Finish();
  };
  const auto variants = [=](const Problem& problem, const DeviceInfo& device) {
    const Schedule chosen = kernels.choose(problem, device);
    std::vector<Schedule> schedules = DoubledOrHalved(chosen, kernels.parameters);
    schedules.insert(schedules.begin(), {Schedule{}, chosen});
    std::vector<Variant> list;
    for (const Schedule& schedule : schedules) {
      const Variant variant = FormatParameters(kernels.family, schedule, kernels.parameters);
      if (std::ranges::count(list, variant) == 0 && write(problem, device, variant).ok())
        list.push_back(variant);
    }
    return list;
  };
  return {.choose =
              [=](const Problem& problem, const DeviceInfo& device) {
                return Choice{FormatParameters(kernels.family, kernels.choose(problem, device),
                                               kernels.parameters),
                              kernels.reason};
              },
          .variants = variants,
          .write =
              [=](const Problem& problem, const DeviceInfo& device, const Variant& variant) {
                return WithVariantInError(problem, variant, write(problem, device, variant));
              },
          .name = kBuiltInName};
}

// For an operator whose only choice is the elements that a work-item takes: "plain:width=N".
Implementation ImplementWithWidth(
    const std::function<void(RecipeWriter&, const Problem&, int width)>& write);
// And for one with no choice: "plain".
Implementation ImplementPlainly(const std::function<void(RecipeWriter&, const Problem&)>& write);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_RECIPE_WRITER_H_
