// Reads what a hand-written OpenCL C file says of its kernel: the name, the parameters, and the
// `#pragma tessera` lines. It knows no operator, and leaves the rest of the text to the compiler.
//
//   #pragma tessera global n, m
//   kernel void product(global const float* a, ..., int m, int n, int k)

#ifndef TESSERA_CONFORMANCE_USER_KERNEL_TEXT_H_
#define TESSERA_CONFORMANCE_USER_KERNEL_TEXT_H_

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/data_type.h"

namespace tessera::conformance {

struct KernelText {
  struct Parameter {
    bool tensor() const { return pointer || type.starts_with("image"); }

    std::string name;
    std::string type;  // Without qualifiers, with plain typedefs and macros resolved: "uint", "T".
    bool pointer = false;
  };
  struct Condition {
    std::string left;
    std::string relation;
    std::string right;
  };

  // Errors name the file, and a pragma's line.
  static absl::StatusOr<KernelText> Read(const std::string& path);

  std::string path;
  std::string source;                // With the files that it includes, and #line directives.
  uint64_t digest = 0;               // Of the code, whatever its comments, spacing and place.
  std::set<std::string> free_names;  // Those that it uses, and neither #defines nor typedefs.

  std::string name;
  std::vector<Parameter> parameters;
  // Expressions have no spaces.
  std::vector<std::string> global;
  std::vector<std::string> local;
  std::vector<std::pair<std::string, std::string>> lets;
  std::vector<Condition> conditions;
  std::vector<std::pair<std::string, std::vector<int>>> tunables;
};

// The names, numbers and single other characters of some C text.
std::vector<std::string> Tokens(absl::string_view code);

// NVIDIA's compiler ignores #line, and logs "<kernel>:N:" for line N of the whole `source`. This
// puts the user's file and line there.
std::string WithUsersLines(absl::string_view log, absl::string_view source);

// OpenCL C's name for the type's elements in memory.
absl::string_view ElementTypeName(DataType dtype);
// The type whose name that is, if any.
std::optional<DataType> TypeNamed(absl::string_view name);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_USER_KERNEL_TEXT_H_
