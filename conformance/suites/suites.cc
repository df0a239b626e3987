#include "conformance/suites/suites.h"

#include <map>
#include <mutex>
#include <utility>

namespace tessera::conformance {
namespace {

struct SuiteRegistry {
  std::mutex mutex;
  std::map<std::string, std::string> texts;  // By operator.
};

SuiteRegistry& Suites() {
  static SuiteRegistry registry;
  return registry;
}

}  // namespace

void RegisterSuite(std::string op, std::string text) {
  const std::scoped_lock lock(Suites().mutex);
  Suites().texts.insert_or_assign(std::move(op), std::move(text));
}

std::optional<std::string> RegisteredSuite(const std::string& op) {
  const std::scoped_lock lock(Suites().mutex);
  const auto found = Suites().texts.find(op);
  return found == Suites().texts.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace tessera::conformance
