// For tests: a worker whose products go wrong as their variant's name says, if m is at least 5.

#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#include "conformance/check/tests/planted_product.h"
#include "conformance/runner/serve.h"

namespace tessera::conformance {
namespace {

absl::StatusOr<Recipe> Write(const Problem& problem, const DeviceInfo&, const Variant& variant) {
  static bool poisoned = false;
  const std::string fault = problem.tensor("dst").dim(0) >= 5 ? variant.family : "";
  poisoned |= fault == "poison";
  if (poisoned) return absl::InternalError("an illegal address");
  if (fault == "crash" || fault == "planted") {
    std::fputs("out of registers", stderr);
    std::abort();
  }
  if (fault == "hang") {
    std::fputs("waiting for a lock\n", stderr);
    while (true) pause();
  }
  if (fault == "race") std::ofstream(std::getenv("OCLGRIND_LOG")) << "Write-write data race\n";
  if (fault == "quit") std::_Exit(0);
  if (fault == "leak") std::atexit([] { std::_Exit(23); });
  return WriteProduct(problem, fault == "wrong" ? Fault::kWrongCorner : Fault::kNone);
}

}  // namespace
}  // namespace tessera::conformance

int main() {
  using tessera::conformance::Write;
  const rlimit no_core = {};
  setrlimit(RLIMIT_CORE, &no_core);
  const absl::Status status = tessera::runner::Serve(
      [] { return tessera::Context::Create(); },
      [](const tessera::Operator&) { return tessera::conformance::Writing(Write); });
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
