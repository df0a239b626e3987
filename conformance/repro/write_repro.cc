// Usage: write_repro DIRECTORY CASE...
// Checks each case, twice, on the default device, and writes DIRECTORY/N/repro.c for the Nth,
// whether it passes or not. Exits with 1 if a case fails, and with 2 if it cannot go on.

#include <filesystem>
#include <iostream>
#include <span>
#include <string>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "cl/ops/registry.h"
#include "conformance/repro/repro.h"
#include "core/status.h"

namespace tessera::repro {
namespace {

absl::StatusOr<bool> WriteAll(const std::string& root, std::span<char* const> lines) {
  TESSERA_ASSIGN_OR_RETURN(const Context context, Context::Create());
  bool failed = false;
  int number = 0;
  for (const char* line : lines) {
    TESSERA_ASSIGN_OR_RETURN(const Case c, ParseCase(line, KnownOperators()));
    TESSERA_ASSIGN_OR_RETURN(const Implementation implementation,
                             FindImplementation(c.problem.op()));
    const std::string directory = absl::StrCat(root, "/", ++number);
    if (std::error_code error; !std::filesystem::create_directories(directory, error))
      return InvalidArgument("cannot create ", directory, ": ",
                             error ? error.message() : "it exists");
    TESSERA_ASSIGN_OR_RETURN(const conformance::Result result,
                             CheckAndWriteRepro(context, c, implementation, {.twice = true},
                                                {.directory = directory, .timeout_seconds = 300}));
    std::cout << directory << "/repro.c: " << NameOf(result.outcome) << " " << result.message
              << "\n";
    failed |= result.outcome == conformance::Outcome::kFailed;
  }
  return failed;
}

}  // namespace
}  // namespace tessera::repro

int main(int argc, char** argv) {
  const absl::StatusOr<bool> failed =
      argc < 3 ? absl::InvalidArgumentError("usage: write_repro DIRECTORY CASE...")
               : tessera::repro::WriteAll(argv[1], std::span(argv, argc).subspan(2));
  if (failed.ok()) return *failed ? 1 : 0;
  std::cerr << failed.status().message() << "\n";
  return 2;
}
