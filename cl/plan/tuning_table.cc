#include "cl/plan/tuning_table.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <limits>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cl/plan/nearby_problems.h"
#include "cl/runtime/files.h"
#include "core/ops/case_line.h"
#include "core/status.h"
#include "core/text.h"

namespace tessera {
namespace {

// The ordered kind takes quadratic time to read an object, so it only writes.
using Json = nlohmann::json;

constexpr int kFormatVersion = 1;
constexpr const char* kVersionKey = "tessera_tuning";
constexpr uintmax_t kMaxFileBytes = uintmax_t{64} << 20;
constexpr size_t kMaxDamagedLines = 100'000;
constexpr int kMaxDepth = 1000;
constexpr int64_t kCacheLineBytes = 128;
// As part of the problem's line, so that a reader that knows no such word keeps the entry apart
// too.
constexpr char kImplementationWord[] = " implementation=";

std::string LineOf(const nlohmann::ordered_json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + "\n";
}

// Only the keys that this version knows, and nothing that is nested, so that a line of any kind
// takes little time and memory. What is not a JSON object gives something else.
Json ParseLine(absl::string_view line) {
  const auto keep = [](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > kMaxDepth) throw std::length_error("nested too deeply");
    if (depth != 1 || event != Json::parse_event_t::key) return depth <= 1;
    constexpr const char* kKeys[] = {kVersionKey, "device",    "driver",      "problem",
                                     "variant",   "median_us", "heuristic_us"};
    return std::ranges::count(kKeys, value.get_ref<const std::string&>()) > 0;
  };
  if (!absl::StartsWith(line, "{")) return {};
  try {
    return Json::parse(line.begin(), line.end(), keep, /*allow_exceptions=*/false);
  } catch (const std::length_error&) {
    return {};
  }
}

absl::Status CheckVersion(const Json& version) {
  if (!version.is_number_integer() || version < 1) {
    return InvalidArgument("the tuning file's version must be a positive integer");
  }
  if (version > kFormatVersion) {
    return Unimplemented("the tuning file has version ", version.get<uint64_t>(),
                         ", but this Tessera reads up to version ", kFormatVersion);
  }
  return absl::OkStatus();
}

// Any other text can match no problem, so its entry would be passed over in silence.
bool LooksCanonical(absl::string_view line) {
  // Users choose the letters of their own names and attributes.
  if (absl::StrContains(line, kImplementationWord)) return true;
  int index = 0;
  for (const absl::string_view word : absl::StrSplit(line, ' ')) {
    if (word.empty() || absl::StrContains(word, '=') != (index++ > 0) ||
        word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_=,.+-():;") != word.npos) {
      return false;
    }
  }
  return true;
}

absl::StatusOr<TuningEntry> ParseEntry(const Json& json) {
  if (!json.is_object()) return InvalidArgument("it is not a JSON object");
  TuningEntry entry;
  std::string variant;
  for (const auto& [key, text] : {std::pair{"device", &entry.device},
                                  {"driver", &entry.driver},
                                  {"problem", &entry.problem},
                                  {"variant", &variant}}) {
    if (!json.contains(key) || !json[key].is_string()) {
      return InvalidArgument("it needs a string \"", key, "\"");
    }
    json[key].get_to(*text);
  }
  for (const auto& [key, us] :
       {std::pair{"median_us", &entry.median_us}, {"heuristic_us", &entry.heuristic_us}}) {
    if (!json.contains(key) || !json[key].is_number() || json[key] < 0) {
      return InvalidArgument("it needs a number \"", key, "\" that is not negative");
    }
    json[key].get_to(*us);
  }
  if (!LooksCanonical(entry.problem)) {
    return InvalidArgument("its problem, ", Quote(entry.problem), ", is no canonical case line");
  }
  TESSERA_ASSIGN_OR_RETURN(entry.variant, ParseVariant(variant));
  return entry;
}

// The problem's line, without what cannot change which variant is fastest.
std::string KeyLineOf(const Problem& problem) {
  TensorInfos tensors = problem.tensors();
  for (auto& [slot, info] : tensors) {
    const int64_t aligned = kCacheLineBytes / SizeOf(info.dtype);
    info.offset = std::gcd(info.offset, aligned) % aligned;
    if (info.dense()) info.strides = TensorInfo(info.dtype, info.shape).strides;
    if (info.rank() <= 1) info.constant = false;  // Only matrices are packed.
    info.quantization.scales = Quantization().scales;
  }
  const absl::StatusOr<Problem> plain = Problem::Create(problem.op(), std::move(tensors));
  return FormatProblem(plain.ok() ? *plain : problem);
}

// A stored line may lack these words, which once were the defaults in every problem.
std::string WithoutFormerDefaults(absl::string_view line) {
  std::vector<absl::string_view> words = absl::StrSplit(line, ' ');
  std::erase_if(words, [](absl::string_view word) {
    return absl::EndsWith(word, "alpha=0") || absl::EndsWith(word, "beta=0") ||
           absl::EndsWith(word, "_scale=1") || word == "max_boxes=1";
  });
  return absl::StrJoin(words, " ");
}

// What follows the problem's line in the keys of these kernels.
std::string SuffixOf(const DeviceInfo& device, const Problem& problem,
                     const Implementation* implementation) {
  if (implementation == nullptr || implementation->name == kBuiltInName) return "";
  if (!implementation->name.empty()) return kImplementationWord + implementation->name;
  const std::vector<Variant> variants = implementation->variants(problem, device);
  return kImplementationWord + (variants.empty() ? "" : variants.front().family);
}

// An entry that a user wrote may have the problem's own line.
std::array<std::string, 3> LinesToFind(const Problem& problem, const std::string& suffix) {
  const std::string key = KeyLineOf(problem);
  return {key + suffix, FormatProblem(problem) + suffix, WithoutFormerDefaults(key) + suffix};
}

}  // namespace

TuningEntry TuningEntry::For(const DeviceInfo& device, const Problem& problem, Variant variant,
                             const Implementation* implementation) {
  return {device.name, device.driver_version,
          KeyLineOf(problem) + SuffixOf(device, problem, implementation), std::move(variant)};
}

absl::StatusOr<TuningTable> TuningTable::Parse(absl::string_view text) {
  if (absl::StartsWith(text, "\xFF\xFE") || absl::StartsWith(text, "\xFE\xFF")) {
    return InvalidArgument("the tuning file is UTF-16; save it as UTF-8");
  }
  TuningTable table;
  bool versioned = false;
  int number = 0;
  const char line_end = absl::StrContains(text, '\n') ? '\n' : '\r';
  for (absl::string_view line : absl::StrSplit(text, line_end)) {
    ++number;
    // Joined files may have a byte order mark on any line.
    line = absl::StripAsciiWhitespace(absl::StripPrefix(line, "\xEF\xBB\xBF"));
    if (line.empty()) continue;
    const Json json = ParseLine(line);
    if (json.contains(kVersionKey)) {
      TESSERA_RETURN_IF_ERROR(CheckVersion(json[kVersionKey]));
      versioned = true;
    } else if (!versioned) {
      return InvalidArgument("this is not a tuning file, whose first line is {\"", kVersionKey,
                             "\":", kFormatVersion, "}");
    } else if (absl::StatusOr<TuningEntry> entry = ParseEntry(json); entry.ok()) {
      table.Set(*std::move(entry));
    } else if (table.damaged_lines_.size() == kMaxDamagedLines) {
      return InvalidArgument("the tuning file has over ", kMaxDamagedLines, " damaged lines");
    } else {
      table.damaged_lines_.emplace_back(line);
      table.warnings_.push_back(absl::StrCat(
          "line ", number, " of the tuning file is damaged: ", entry.status().message()));
    }
  }
  return table;
}

absl::StatusOr<TuningTable> TuningTable::Load(const std::string& path) {
  std::error_code error;
  const uintmax_t bytes = std::filesystem::file_size(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot read ", path));
  if (bytes > kMaxFileBytes) {
    return InvalidArgument(path, ": a tuning file is at most ", kMaxFileBytes >> 20, " MiB");
  }
  TESSERA_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  absl::StatusOr<TuningTable> table = Parse(text);
  if (!table.ok()) return WithContext(path, table.status());
  return table;
}

std::string TuningTable::Format() const {
  std::string text = LineOf({{kVersionKey, kFormatVersion}});
  for (const auto& [key, entry] : entries_) {
    text += LineOf({{"device", entry.device},
                    {"driver", entry.driver},
                    {"problem", entry.problem},
                    {"variant", FormatVariant(entry.variant)},
                    {"median_us", entry.median_us},
                    {"heuristic_us", entry.heuristic_us}});
  }
  for (const std::string& line : damaged_lines_) absl::StrAppend(&text, line, "\n");
  return text;
}

absl::Status TuningTable::Save(const std::string& path) const {
  // Through any symbolic link, which a rename would replace.
  std::error_code error;
  const std::filesystem::path file =
      std::filesystem::weakly_canonical(std::filesystem::path(".") / path, error);
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot write ", path));
  // The lock is on the directory, since each save makes a new file.
  const int directory = open(file.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (directory < 0) return absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", path));
  const absl::Cleanup unlock = [&] { close(directory); };
  while (flock(directory, LOCK_EX) != 0 && errno == EINTR) {
  }

  absl::StatusOr<TuningTable> stored = Load(path);
  if (absl::IsNotFound(stored.status())) stored = TuningTable();
  TESSERA_RETURN_IF_ERROR(stored.status());
  for (const auto& [key, entry] : entries_) stored->Set(entry);
  const std::string text = stored->Format();
  if (text.size() > kMaxFileBytes) {
    return InvalidArgument(path, " is left as it was: its ", stored->entries_.size(),
                           " entries would take ", text.size(),
                           " bytes, and a tuning file is at most ", kMaxFileBytes >> 20,
                           " MiB; keep a file for each device");
  }
  return ReplaceFile(file.string(), text, /*durable=*/true);
}

void TuningTable::Set(TuningEntry entry) {
  Key key = {entry.device, entry.problem, entry.driver};
  entries_.insert_or_assign(std::move(key), std::move(entry));
}

void TuningTable::Merge(const TuningTable& other) {
  for (const auto& [key, entry] : other.entries_) {
    TuningEntry& kept = entries_.try_emplace(key, entry).first->second;
    if (entry.median_us < kept.median_us) kept = entry;
  }
}

const TuningEntry* TuningTable::Find(const DeviceInfo& device, const Problem& problem,
                                     const Implementation* implementation) const {
  for (const std::string& line : LinesToFind(problem, SuffixOf(device, problem, implementation))) {
    const auto found = entries_.find({device.name, line, device.driver_version});
    if (found != entries_.end()) return &found->second;
  }
  if (implementation == nullptr || !implementation->name.empty()) return nullptr;
  // A stored entry of kernels without a name may have the plain key. Its variant tells whose it is.
  const TuningEntry* plain = Find(device, problem);
  if (plain == nullptr) return nullptr;
  const std::vector<Variant> variants = implementation->variants(problem, device);
  return std::ranges::count(variants, plain->variant.family, &Variant::family) > 0 ? plain
                                                                                   : nullptr;
}

const TuningEntry* TuningTable::FindStale(const DeviceInfo& device, const Problem& problem,
                                          const Implementation* implementation) const {
  for (const std::string& line : LinesToFind(problem, SuffixOf(device, problem, implementation))) {
    for (auto it = entries_.lower_bound({device.name, line, ""}); it != entries_.end(); ++it) {
      const TuningEntry& entry = it->second;
      if (entry.device != device.name || entry.problem != line) break;
      if (entry.driver != device.driver_version) return &entry;
    }
  }
  return nullptr;
}

const TuningEntry* TuningTable::FindNearby(const DeviceInfo& device, const Problem& problem,
                                           const Implementation* implementation) const {
  // A smaller gain may well be lost at another size.
  constexpr double kLeastGain = 1.05;
  const std::string line = KeyLineOf(problem) + SuffixOf(device, problem, implementation);
  const std::string prefix = problem.op().name() + " ";
  const TuningEntry* nearest = nullptr;
  double least = std::numeric_limits<double>::infinity();
  for (auto at = entries_.lower_bound({device.name, prefix, ""}); at != entries_.end(); ++at) {
    const TuningEntry& entry = at->second;
    if (entry.device != device.name || !entry.problem.starts_with(prefix)) break;
    if (entry.driver != device.driver_version || entry.heuristic_us <= entry.median_us * kLeastGain)
      continue;
    if (const std::optional<double> ratio = SizeRatio(problem, line, entry.problem);
        ratio.has_value() && *ratio < least) {
      least = *ratio;
      nearest = &entry;
    }
  }
  return nearest;
}

std::vector<TuningEntry> TuningTable::entries() const {
  std::vector<TuningEntry> entries;
  entries.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) entries.push_back(entry);
  return entries;
}

}  // namespace tessera
