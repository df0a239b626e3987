#include "conformance/generate/rehearsal.h"

#include <algorithm>
#include <string>

#include "cl/ops/registry.h"
#include "conformance/check/compare.h"
#include "conformance/generate/resizer.h"
#include "conformance/inputs/formula.h"
#include "conformance/inputs/inputs.h"
#include "conformance/inputs/random.h"
#include "reference/reference.h"
#include "xxhash.h"

namespace tessera::conformance {

int64_t Programs::bytes() const {
  int64_t sum = 0;
  for (const auto& [digest, length] : sources) sum += static_cast<int64_t>(length);
  return sum;
}

bool Programs::Include(const Programs& other) const {
  return std::ranges::includes(sources, other.sources);
}

Rehearsal::Rehearsal(const Operator& op, const DeviceInfo& device)
    : implementation_(FindImplementation(op).value()), device_(device) {}

Variant Rehearsal::ChoiceFor(const Problem& problem) const {
  return implementation_.choose(problem, device_).variant;
}

std::optional<Programs> Rehearsal::ProgramsOf(const Problem& problem,
                                              const Variant& variant) const {
  const absl::StatusOr<Recipe> recipe = implementation_.write(problem, device_, variant);
  if (!recipe.ok() || recipe->launches.empty()) return std::nullopt;
  Programs programs = {.launches = recipe->launches.size()};
  for (const Launch& launch : recipe->launches) {
    const std::string& text = launch.kernel.text;
    programs.sources.emplace(XXH64(text.data(), text.size(), 0), text.size());
  }
  return programs;
}

bool IsTelling(const Problem& problem) {
  if (problem.Find(kOutput) == nullptr) return true;  // No other output is required to vary.
  const Formula formula = FormulaOf(problem);
  Random random(ElementsOf(problem));
  HostTensors inputs;
  for (const Fill& fill : FillsOf(problem, formula)) {
    const bool must_vary = fill.varied && !fill.extreme && formula.kind != Formula::Kind::kCopy;
    if (!must_vary && formula.kind != Formula::Kind::kTracked) continue;
    DrawInputs(problem, fill, /*keep_constants=*/false, random, inputs);
    const absl::StatusOr<reference::Expected> expected = reference::Compute(problem, inputs);
    if (!expected.ok() || expected->undecided ||
        (must_vary && WhyVacuous(problem, formula, *expected)))
      return false;
  }
  return true;
}

bool IsProduct(const Problem& problem) {
  return FormulaOf(problem).kind == Formula::Kind::kProducts;
}

bool IsEmpty(const Problem& problem) {
  return std::ranges::any_of(problem.tensors(),
                             [](const auto& entry) { return entry.second.elements() == 0; });
}

int CountOnes(const Problem& problem) {
  int ones = 0;
  for (const auto& [slot, info] : problem.tensors())
    ones += static_cast<int>(std::ranges::count(info.shape, 1));
  return ones;
}

}  // namespace tessera::conformance
