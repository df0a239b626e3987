#include "conformance/user/kernel_file.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <memory>
#include <numeric>
#include <optional>
#include <set>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "conformance/inputs/formula.h"
#include "conformance/user/kernel_arguments.h"
#include "conformance/user/kernel_text.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera::conformance {
namespace {

// The bodies of LOAD(p, i) and STORE(p, i, x), which need no extension for any type.
std::pair<const char*, const char*> AccessMacros(DataType dtype) {
  if (dtype == DataType::kF16) return {"vload_half(i, p)", "vstore_half_rte((float)(x), i, p)"};
  if (dtype != DataType::kBF16) return {"((p)[i])", "((p)[i] = (x))"};
  return {"as_float((uint)(p)[i] << 16)",
          "do { const uint bits_ = as_uint((float)(x)); (p)[i] = isnan(as_float(bits_)) ? 0x7fc0 : "
          "(bits_ + 0x7fff + (bits_ >> 16 & 1)) >> 16; } while (0)"};
}

// Only what the kernel uses is defined, so that cases share a program where they can.
std::string Prelude(const KernelText& kernel, const Problem& problem, const Variant& variant) {
  std::string text = "#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif\n";
  const auto define = [&](const std::string& name, absl::string_view parameters,
                          absl::string_view body) {
    if (kernel.free_names.contains(name))
      absl::StrAppend(&text, "#define ", name, parameters, " ", body, "\n");
  };
  const DataType dtype = LineType(problem);
  define("T", "", ElementTypeName(dtype));
  define("DTYPE_" + absl::AsciiStrToUpper(NameOf(dtype)), "", "1");
  define("LOAD", "(p, i)", AccessMacros(dtype).first);
  define("STORE", "(p, i, x)", AccessMacros(dtype).second);
  for (const auto& [slot, info] : problem.tensors())
    define(absl::AsciiStrToUpper(slot) + "_T", "", ElementTypeName(info.dtype));
  for (const auto& [name, value] : variant.parameters)
    absl::StrAppend(&text, "#define ", name, " ", value, "\n");
  return text;
}

// Mistakes come before reasons to skip, so that no case hides one.
absl::Status CheckParameters(const KernelText& kernel, const Operator& op) {
  std::vector<std::string> slots;
  for (const Slot& slot : op.signature().slots) slots.push_back(slot.name);
  std::set<std::string> taken;
  for (const KernelText::Parameter& parameter : kernel.parameters) {
    if (parameter.tensor()) {
      const std::string slot = absl::AsciiStrToLower(parameter.name);
      TESSERA_RETURN_IF_ERROR(FindName("tensor", slot, slots).status());
      taken.insert(slot);
    } else if (const auto dtype = TypeNamed(parameter.type); !dtype || dtype == DataType::kF16) {
      return InvalidArgument("the parameter ", parameter.name,
                             " must be a pointer, an image, a float or an integer such as int");
    }
  }
  const auto is_taken_output = [&](const Slot& slot) {
    return slot.role == Slot::Role::kOutput && taken.contains(slot.name);
  };
  const std::vector<Slot>& all = op.signature().slots;
  if (std::ranges::any_of(all, is_taken_output)) return absl::OkStatus();
  return InvalidArgument("no parameter has the name of the output, ",
                         std::ranges::find(all, Slot::Role::kOutput, &Slot::role)->name);
}

absl::Status CheckTensorSuits(const KernelText& kernel, const KernelText::Parameter& parameter,
                              const Problem& problem, const std::string& slot) {
  const TensorInfo* info = problem.Find(slot);
  if (info == nullptr) return Unimplemented("the kernel needs ", slot);
  const bool storage_suits = parameter.pointer               ? info->storage == Storage::kBuffer
                             : parameter.type == "image2d_t" ? IsImage2d(info->storage)
                                                             : info->storage == Storage::kImage1d;
  if (!storage_suits)
    return Unimplemented("the kernel does not take ", slot, "_storage=", NameOf(info->storage));
  // A vector type stands for its elements.
  const std::string element = parameter.type.substr(0, parameter.type.find_first_of("123468"));
  const bool type_suits =
      parameter.type == "T" && kernel.free_names.contains("T")
          ? info->dtype == LineType(problem)
          : (!TypeNamed(element) && element != "double") || element == ElementTypeName(info->dtype);
  if (type_suits) return absl::OkStatus();
  return Unimplemented("the kernel does not take ", slot, " as ", NameOf(info->dtype));
}

absl::Status AddArguments(const KernelText& kernel, const Problem& problem,
                          const CaseNumbers& numbers, Launch& launch) {
  const std::vector<std::string> outputs = problem.outputs();
  for (const KernelText::Parameter& parameter : kernel.parameters) {
    KernelArgument& argument = launch.kernel.arguments.emplace_back();
    if (!parameter.tensor()) {
      argument = {.name = parameter.name,
                  .dtype = TypeNamed(parameter.type).value_or(DataType::kS32)};
      TESSERA_ASSIGN_OR_RETURN(argument.preset, numbers.Find(parameter.name));
      if (argument.dtype == DataType::kF32 || std::holds_alternative<int64_t>(*argument.preset))
        continue;
      return InvalidArgument("the parameter ", parameter.name, " must be a float");
    }
    const std::string slot = absl::AsciiStrToLower(parameter.name);
    TESSERA_RETURN_IF_ERROR(CheckTensorSuits(kernel, parameter, problem, slot));
    const TensorInfo& info = problem.tensor(slot);
    const Access access = std::ranges::count(outputs, slot) > 0 ? Access::kWrite : Access::kRead;
    argument = {.kind = KernelArgument::Kind::kStorage,
                .name = slot,
                .tensor = TensorType::Of(info, access)};
    launch.tensors[slot] = {slot, info};
  }
  for (const auto& [slot, info] : problem.tensors()) {
    if (!launch.tensors.contains(slot)) return Unimplemented("the kernel does not take ", slot);
  }
  return absl::OkStatus();
}

absl::Status SetSizes(const KernelText& kernel, const CaseNumbers& numbers,
                      const DeviceInfo& device, Launch& launch) {
  Dims global;
  for (const std::string& expression : kernel.global) {
    TESSERA_ASSIGN_OR_RETURN(global.emplace_back(), numbers.Evaluate(expression));
    if (global.back() < 0) return Unimplemented("the kernel's size ", expression, " is negative");
  }
  launch.window = Window::Of(global);
  std::array<int, 3> local = {1, 1, 1};
  if (kernel.local.empty()) {
    // Whole work-groups then add no work-item, so the kernel needs no test of its range.
    int64_t room = 64;
    for (size_t i = 0; i < global.size(); room /= local[i++])
      local[i] = static_cast<int>(std::gcd(global[i], room));
    launch.local_size_hint = local;
    return absl::OkStatus();
  }
  int64_t room = device.max_work_group_size;
  for (size_t i = 0; i < kernel.local.size(); room /= local[i++]) {
    TESSERA_ASSIGN_OR_RETURN(const int64_t size, numbers.Evaluate(kernel.local[i]));
    if (size < 1 || size > std::min<int64_t>(room, device.max_work_item_sizes[i]))
      return Unimplemented("the kernel's work-group is empty, or larger than the device allows");
    local[i] = static_cast<int>(size);
  }
  launch.kernel.required_local_size = local;
  return absl::OkStatus();
}

// The first has each parameter's first value.
std::vector<Variant> Combinations(const KernelText& kernel) {
  std::vector<Variant> variants = {{kernel.name}};
  for (const auto& [name, values] : kernel.tunables) {
    for (Variant& variant : std::exchange(variants, {})) {
      for (const int value : values) {
        variant.parameters[name] = value;
        variants.push_back(variant);
      }
    }
  }
  return variants;
}

// Parameters that are left out get their first values.
absl::StatusOr<Variant> Completed(const KernelText& kernel, Variant variant) {
  TESSERA_RETURN_IF_ERROR(FindName("variant", variant.family, {kernel.name}).status());
  std::vector<std::string> names;
  for (const auto& [name, values] : kernel.tunables) {
    names.push_back(name);
    variant.parameters.emplace(name, values.front());
  }
  for (const auto& [name, value] : variant.parameters)
    TESSERA_RETURN_IF_ERROR(FindName("tunable parameter", name, names).status());
  return variant;
}

// With all but the kernel's text.
absl::StatusOr<Launch> LaunchOf(const KernelText& kernel, const Problem& problem,
                                const DeviceInfo& device, const Variant& variant) {
  const CaseNumbers numbers(kernel, problem, variant.parameters);
  TESSERA_RETURN_IF_ERROR(CheckParameters(kernel, problem.op()));
  TESSERA_RETURN_IF_ERROR(numbers.CheckNames());
  Launch launch = {.kernel = {.name = kernel.name}};
  TESSERA_RETURN_IF_ERROR(AddArguments(kernel, problem, numbers, launch));
  TESSERA_RETURN_IF_ERROR(numbers.CheckServed());
  TESSERA_RETURN_IF_ERROR(SetSizes(kernel, numbers, device, launch));
  return launch;
}

absl::StatusOr<Recipe> RecipeOf(const KernelText& kernel, const Problem& problem,
                                const DeviceInfo& device, const Variant& given) {
  TESSERA_ASSIGN_OR_RETURN(const Variant variant, Completed(kernel, given));
  TESSERA_ASSIGN_OR_RETURN(Launch launch, LaunchOf(kernel, problem, device, variant));
  launch.kernel.text = Prelude(kernel, problem, variant) + kernel.source;
  // A kernel that is given a lower precision has asked for it.
  return Recipe{.launches = {std::move(launch)},
                .numerics = {.precision = FormulaOf(problem).precision}};
}

}  // namespace

absl::StatusOr<Implementation> LoadKernel(const std::string& path) {
  TESSERA_ASSIGN_OR_RETURN(KernelText text, KernelText::Read(path));
  const auto kernel = std::make_shared<const KernelText>(std::move(text));
  const auto all = std::make_shared<const std::vector<Variant>>(Combinations(*kernel));
  const auto legal_for = [kernel](const Problem& problem, const DeviceInfo& device) {
    return [&, kernel](const Variant& variant) {
      return LaunchOf(*kernel, problem, device, variant).ok();
    };
  };
  return Implementation{
      .choose =
          [=](const Problem& problem, const DeviceInfo& device) {
            const auto first = std::ranges::find_if(*all, legal_for(problem, device));
            return Choice{first == all->end() ? all->front() : *first,
                          "It is the file's first that serves the case."};
          },
      .variants =
          [=](const Problem& problem, const DeviceInfo& device) {
            std::vector<Variant> legal;
            std::ranges::copy_if(*all, std::back_inserter(legal), legal_for(problem, device));
            return legal;
          },
      .write = [=](const Problem& problem, const DeviceInfo& device,
                   const Variant& variant) -> absl::StatusOr<Recipe> {
        absl::StatusOr<Recipe> recipe = RecipeOf(*kernel, problem, device, variant);
        if (!absl::IsInvalidArgument(recipe.status())) return recipe;
        return WithContext(kernel->path, recipe.status());
      },
      .name = absl::StrCat(kernel->name, ".", absl::Hex(kernel->digest, absl::kZeroPad16))};
}

}  // namespace tessera::conformance
