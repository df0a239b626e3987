#include "tools/io/case_tensors.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/npy.h"
#include "core/ops/case_line.h"
#include "core/status.h"
#include "core/text.h"
#include "tools/io/files.h"

namespace tessera {
namespace {

absl::StatusOr<SlotFile> DescribeFile(const Slot& slot, const std::string& path) {
  std::error_code error;
  if (std::filesystem::is_other(path, error))
    return InvalidArgument(path, " is a pipe or a device, but is read more than once; give a file");
  if (absl::EndsWithIgnoreCase(path, ".pb")) {
    TESSERA_ASSIGN_OR_RETURN(const HostTensor tensor, ReadTensorFile(path, DataType::kF32));
    return SlotFile{&slot, path, tensor.dtype(), tensor.shape()};
  }
  std::ifstream file(path, std::ios::binary);
  if (file.is_open()) file.peek();
  if (!file.is_open() || file.bad()) return absl::ErrnoToStatus(errno, "cannot read " + path);
  const absl::StatusOr<NpyInfo> info = ReadNpyInfo(file);
  TESSERA_RETURN_IF_ERROR(WithContext(path, info.status()));
  return SlotFile{&slot, path, info->dtype, info->shape};
}

// NumPy has no bf16, so its values come as f32. ONNX's test data has its bits as u16.
bool MayHoldBF16(const SlotFile& file) {
  return file.dtype ==
         (absl::EndsWithIgnoreCase(file.path, ".pb") ? DataType::kU16 : DataType::kF32);
}

absl::Status Clash(const SlotFile& file, absl::string_view holds, absl::string_view says) {
  return InvalidArgument(file.slot->name, " in ", file.path, " is ", holds, ", but the case has ",
                         says);
}

absl::StatusOr<HostTensor> ReadSlotFile(const SlotFile& file, const TensorInfo& info) {
  if (file.shape != info.shape) return Clash(file, FormatDims(file.shape), FormatDims(info.shape));
  const bool narrows = info.dtype == DataType::kBF16 && MayHoldBF16(file);
  if (file.dtype && file.dtype != info.dtype && !narrows)
    return Clash(file, NameOf(*file.dtype), NameOf(info.dtype));
  TESSERA_ASSIGN_OR_RETURN(HostTensor tensor, ReadTensorFile(file.path, info.dtype));
  if (!narrows || file.dtype != DataType::kF32) return tensor;
  TESSERA_ASSIGN_OR_RETURN(const HostTensor wide, ReadTensorFile(file.path, DataType::kF32));
  for (int64_t i = 0, count = wide.elements(); i < count; ++i) {
    if (wide.Get(i) == tensor.Get(i) || std::isnan(wide.Get(i))) continue;
    return Clash(file, "f32",
                 absl::StrCat("bf16, which cannot hold its element ", i, ", ",
                              FormatFloat(static_cast<float>(wide.Get(i)))));
  }
  return tensor;
}

}  // namespace

absl::StatusOr<std::vector<SlotFile>> MatchSlotFiles(const Operator& op, bool outputs,
                                                     const std::vector<std::string>& arguments) {
  const char* flag = outputs ? "--output" : "--input";
  std::vector<const Slot*> slots;
  std::vector<std::string> names;
  for (const Slot& slot : op.signature().slots) {
    if ((slot.role == Slot::Role::kOutput) != outputs) continue;
    slots.push_back(&slot);
    names.push_back(slot.name);
  }
  const bool has_default =
      !slots.empty() &&
      (outputs || std::ranges::count(slots, Slot::Role::kInput, &Slot::role) == 1);
  std::vector<SlotFile> files;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    std::error_code error;
    const bool bare = equals == std::string::npos || std::filesystem::exists(argument, error);
    if (bare && !has_default) {
      return InvalidArgument(flag, " ", argument, " must be SLOT=FILE, and the slots of ",
                             op.name(), " are ", absl::StrJoin(names, ", "));
    }
    const absl::StatusOr<int> index =
        bare ? 0 : FindName(flag + 2, argument.substr(0, equals), names);
    TESSERA_RETURN_IF_ERROR(WithContext(op.name(), index.status()));
    if (std::ranges::count(files, slots[*index], &SlotFile::slot) > 0)
      return InvalidArgument(flag, " gives ", names[*index], " twice");
    TESSERA_ASSIGN_OR_RETURN(files.emplace_back(),
                             DescribeFile(*slots[*index], argument.substr(bare ? 0 : equals + 1)));
  }
  std::ranges::sort(files, {}, &SlotFile::slot);
  return files;
}

absl::StatusOr<std::vector<std::string>> WordsForFiles(const Operator& op, absl::string_view line,
                                                       absl::string_view dtype,
                                                       const std::vector<SlotFile>& files) {
  std::map<std::string, std::string> said;
  for (const absl::string_view word : absl::StrSplit(line, absl::ByAnyChar(" \t\r\n{}")))
    said.insert(std::pair<std::string, std::string>(absl::StrSplit(word, absl::MaxSplits('=', 1))));
  if (!dtype.empty()) said.emplace("dtype", dtype);
  std::vector<std::string> words;
  const auto add = [&](const std::string& key, absl::string_view value) {
    if (said.emplace(key, value).second) words.push_back(absl::StrCat(key, "=", value));
  };
  const std::vector<Slot>& slots = op.signature().slots;
  const auto leading =
      std::ranges::find_if(slots, [](const Slot& slot) { return !slot.implied_dtype; });
  for (const SlotFile& file : files) {
    const std::string& name = file.slot->name;
    if (file.slot->role != Slot::Role::kOutput) {
      add(name, FormatDims(file.shape));
      if (ParseDims(said.at(name)).value_or(file.shape) != file.shape)
        return Clash(file, FormatDims(file.shape), absl::StrCat(name, "=", said.at(name)));
    }
    if (!file.dtype) continue;
    // The leading slot has the line's `dtype`. Others may differ from it, as a bias does.
    const absl::string_view type = NameOf(*file.dtype);
    const bool follows = !file.slot->implied_dtype && !said.contains(name + "_dtype");
    const bool leads = follows && file.slot == &*leading;
    if (leads || (follows && IsFloat(*file.dtype) && file.slot->role == Slot::Role::kInput))
      add("dtype", type);
    const auto stated = said.find(follows ? "dtype" : name + "_dtype");
    if (stated != said.end() && stated->second == "bf16" && MayHoldBF16(file)) continue;
    const std::string key = leads ? "dtype" : name + "_dtype";
    add(key, type);
    if (said.at(key) != type) return Clash(file, type, absl::StrCat(key, "=", said.at(key)));
  }
  return words;
}

absl::StatusOr<HostTensors> ReadSlotFiles(const Problem& problem,
                                          const std::vector<SlotFile>& files) {
  HostTensors tensors;
  for (const SlotFile& file : files) {
    const TensorInfo* info = problem.Find(file.slot->name);
    if (info == nullptr)
      return InvalidArgument(file.path, " gives ", file.slot->name,
                             ", which this case does not have: ", FormatProblem(problem));
    TESSERA_ASSIGN_OR_RETURN(tensors[file.slot->name], ReadSlotFile(file, *info));
  }
  return tensors;
}

}  // namespace tessera
