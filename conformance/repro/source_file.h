// The text of one repro.c, which grows step by step and is a whole program after each.
//
//   SourceFile file(directory, "The case: ...", device, /*hang_seconds=*/300);
//   const std::string name = file.NewName("a_data");                 // a_data_1
//   file.DefineData(name, DataType::kF32, bytes);
//   file.AddStep("upload(a_buffer_1, &a_data_1);");
//   file.Save();
//
// support/steps.h declares what steps may call. A compiler is slow on long lists of numbers, so
// large data is encoded in a string, and what would make that too long goes in files of its own.

#ifndef TESSERA_CONFORMANCE_REPRO_SOURCE_FILE_H_
#define TESSERA_CONFORMANCE_REPRO_SOURCE_FILE_H_

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "cl/abi/device_info.h"
#include "conformance/repro/allowed_values.h"
#include "core/data_type.h"

namespace tessera::repro {

class SourceFile {
 public:
  SourceFile(std::string directory, const DeviceInfo& device, int hang_seconds);

  // The first error in writing a file.
  const absl::Status& status() const { return status_; }
  bool is_small() const;

  // An identifier that starts like `stem`, and that nothing else has.
  std::string NewName(absl::string_view stem);

  // What the opening comment says of the case.
  void Describe(std::string description) { description_ = std::move(description); }
  void DefineSource(const std::string& name, absl::string_view text);
  // Each defines a `struct data`, or replaces the one of that name.
  void DefineData(const std::string& name, DataType type, std::span<const std::byte> bytes);
  void DefineExpected(const std::string& name, std::span<const AllowedValues> elements);

  // Returns the step's number, by which it can be replaced.
  size_t AddStep(std::string statement);
  void ReplaceStep(size_t number, std::string statement) { steps_[number] = std::move(statement); }

  void Save();

 private:
  // The fields of a `struct data` that give `bytes`. `list` writes them out as numbers.
  std::string Contents(const std::string& name, std::span<const std::byte> bytes, size_t numbers,
                       absl::FunctionRef<std::string()> list);

  std::string directory_;
  std::string description_;
  std::string settings_;
  std::string sources_;
  std::vector<std::string> steps_;
  std::map<std::string, std::string> data_;  // The fields of each, by its name.
  std::map<std::string, int> stems_;
  size_t listed_numbers_ = 0;
  size_t encoded_bytes_ = 0;
  absl::Status status_;
};

}  // namespace tessera::repro

#endif  // TESSERA_CONFORMANCE_REPRO_SOURCE_FILE_H_
