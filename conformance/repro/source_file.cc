#include "conformance/repro/source_file.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "cl/runtime/files.h"
#include "conformance/repro/c_text.h"
#include "core/math.h"

namespace tessera::repro {

// support/BUILD.bazel makes these from the files there.
const char* StepDeclarations();
const char* SupportCode();

namespace {

// The second and third are for the whole file, and each costs a compiler about a second.
constexpr size_t kMostNumbersInList = 8192;
constexpr size_t kMostListedNumbers = 100'000;
constexpr size_t kMostEncodedBytes = size_t{16} << 20;
constexpr size_t kMostFileBytes = size_t{1} << 30;

constexpr char kInstructions[] = R"(//
//   cc repro.c -lOpenCL        (or -l:libOpenCL.so.1, if there is no libOpenCL.so)
//   ./a.out [DEVICE] [--rounds N] [--timeout SECONDS]
//
// DEVICE is a number or a part of a name; by default it is the device above. The steps are made 3
// times unless --rounds says otherwise. A call that outlasts the timeout is a hang, and 0 means no
// limit. The exit status is 0 if all is well, 1 if there is a fault, and 2 if it cannot run.
//
// Search for "The kernels", "The steps" and "The data". Each pass uploads inputs, launches the
// kernels and checks the results. Guards and outputs start as poison, which is NaN for floats.

)";

std::string AlsoText(int32_t also) {
  std::vector<absl::string_view> names;
  if ((also & AllowedValues::kNan) != 0) names.emplace_back("NAN_OK");
  if ((also & AllowedValues::kZero) != 0) names.emplace_back("ZERO_OK");
  if ((also & AllowedValues::kMinusZero) != 0) names.emplace_back("MINUS_ZERO_OK");
  return names.empty() ? "0" : absl::StrJoin(names, " | ");
}

}  // namespace

SourceFile::SourceFile(std::string directory, const DeviceInfo& device, int hang_seconds)
    : directory_(std::move(directory)),
      settings_(absl::StrCat("const char failed_device[] = ", StringLiteral(device.name), ";\n",
                             "const char failed_platform[] = ", StringLiteral(device.platform),
                             ";\n",
                             "const char failed_driver[] = ", StringLiteral(device.driver_version),
                             ";\nconst unsigned hang_seconds = ", hang_seconds, ";\n")) {}

bool SourceFile::is_small() const { return encoded_bytes_ < kMostEncodedBytes / 16; }

std::string SourceFile::NewName(absl::string_view stem) {
  // No name in the support code ends in an underscore and a number.
  const std::string name = Identifier(stem);
  return absl::StrCat(name, "_", ++stems_[name]);
}

void SourceFile::DefineSource(const std::string& name, absl::string_view text) {
  absl::StrAppend(&sources_, "\nconst char ", name, "[] =", StringLiteralLines(text, "  "), ";\n");
}

void SourceFile::DefineData(const std::string& name, DataType type,
                            std::span<const std::byte> bytes) {
  // Guards are long runs of one byte, at either end.
  const std::byte fill = bytes.empty() ? std::byte{0} : bytes.back();
  const auto differs = [&](std::byte byte) { return byte != fill; };
  const int64_t size = std::ssize(bytes) % SizeOf(type) == 0 ? SizeOf(type) : 1;
  const int64_t end =
      RoundUp(bytes.rend() - std::find_if(bytes.rbegin(), bytes.rend(), differs), size);
  const int64_t first =
      std::min((std::ranges::find_if(bytes, differs) - bytes.begin()) / size * size, end);
  const std::span<const std::byte> middle = bytes.subspan(first, end - first);
  data_[name] =
      absl::StrCat(".size = ", bytes.size(), ", .fill = 0x", absl::Hex(static_cast<int>(fill)),
                   ", .first = ", first, Contents(name, middle, middle.size() / size, [&] {
                     return ArrayLiteral(size == SizeOf(type) ? type : DataType::kU8, middle);
                   }));
}

void SourceFile::DefineExpected(const std::string& name, std::span<const AllowedValues> elements) {
  const auto list = [&] {
    std::string rows =
        "(const struct expected[]){\n    // index, exact, low, high, rms_unit, rms_slack, also\n";
    for (const AllowedValues& each : elements) {
      absl::StrAppend(&rows, "    {", each.index, ", ");
      for (const double number :
           {each.exact, each.low, each.high, each.rms_unit, double{each.rms_slack}})
        absl::StrAppend(&rows, DoubleLiteral(number), ", ");
      absl::StrAppend(&rows, AlsoText(each.also), "},\n");
    }
    return rows + "}";
  };
  data_[name] = absl::StrCat(".size = ", elements.size_bytes(),
                             Contents(name, std::as_bytes(elements), 4 * elements.size(), list));
}

std::string SourceFile::Contents(const std::string& name, std::span<const std::byte> bytes,
                                 size_t numbers, absl::FunctionRef<std::string()> list) {
  if (bytes.empty()) return "";
  std::string fields = absl::StrCat(", .bytes = ", bytes.size(), ",\n  ");
  const absl::string_view raw(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (numbers <= kMostNumbersInList && listed_numbers_ + numbers <= kMostListedNumbers) {
    listed_numbers_ += numbers;
    absl::StrAppend(&fields, ".values = ", list());
  } else if (encoded_bytes_ + bytes.size() <= kMostEncodedBytes) {
    encoded_bytes_ += bytes.size();
    const std::string encoded = absl::Base64Escape(raw);
    absl::StrAppend(&fields, ".base64 =\n\"",
                    absl::StrJoin(absl::StrSplit(encoded, absl::ByLength(4000)), "\"\n\""), "\"");
  } else {
    const std::string file = absl::StrCat("repro_", name, ".bin");
    if (bytes.size() <= kMostFileBytes)
      status_.Update(ReplaceFile(absl::StrCat(directory_, "/", file), raw, /*durable=*/false));
    absl::StrAppend(&fields, ".file = ", StringLiteral(file));
  }
  return fields;
}

size_t SourceFile::AddStep(std::string statement) {
  steps_.push_back(std::move(statement));
  return steps_.size() - 1;
}

void SourceFile::Save() {
  std::string text =
      absl::StrCat(Comment(description_), kInstructions, settings_, StepDeclarations(),
                   "// ---- The kernels. ----\n", sources_, "\n// ---- The steps. ----\n\n");
  for (const auto& [name, fields] : data_)
    absl::StrAppend(&text, "extern const struct data ", name, ";\n");
  // The steps end where the driver failed, which may be before a variable's use.
  text += "\n#pragma GCC diagnostic ignored \"-Wunused-variable\"\n\nvoid reproduce(void) {\n";
  for (const std::string& step : steps_)
    absl::StrAppend(&text, step.empty() ? "" : "  ", step, "\n");
  text += "}\n\n// ---- The data. ----\n";
  for (const auto& [name, fields] : data_)
    absl::StrAppend(&text, "\nconst struct data ", name, " = {\n  ", fields, "};\n");
  text += SupportCode();
  status_.Update(ReplaceFile(directory_ + "/repro.c", text, /*durable=*/false));
}

}  // namespace tessera::repro
