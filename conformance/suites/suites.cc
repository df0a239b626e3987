#include "conformance/suites/suites.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <mutex>
#include <utility>

#include "absl/strings/match.h"
#include "core/ops/known_operators.h"
#include "core/status.h"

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

absl::StatusOr<std::vector<SweepLine>> ParseEmbedded(absl::string_view ending) {
  std::vector<SweepLine> all;
  for (const auto& [path, text] : EmbeddedSweeps()) {
    if (!absl::EndsWith(path, ending)) continue;
    TESSERA_ASSIGN_OR_RETURN(auto lines, ParseSweep(text, path, KnownOperators()));
    std::ranges::move(lines, std::back_inserter(all));
  }
  return all;
}

absl::StatusOr<std::vector<SweepLine>> LinesAbout(
    const Operator& op, const absl::StatusOr<std::vector<SweepLine>>& lines) {
  TESSERA_RETURN_IF_ERROR(lines.status());
  std::vector<SweepLine> own;
  std::ranges::copy_if(*lines, std::back_inserter(own),
                       [&](const SweepLine& line) { return line.op().name() == op.name(); });
  return own;
}

}  // namespace

void RegisterSuite(std::string op, std::string text) {
  const std::scoped_lock lock(Suites().mutex);
  Suites().texts.erase(op);
  if (!text.empty()) Suites().texts.emplace(std::move(op), std::move(text));
}

std::optional<std::string> RegisteredSuite(const std::string& op) {
  const std::scoped_lock lock(Suites().mutex);
  const auto found = Suites().texts.find(op);
  return found == Suites().texts.end() ? std::nullopt : std::optional(found->second);
}

absl::StatusOr<std::vector<SweepLine>> SuiteLinesOf(const Operator& op) {
  static const auto kBuiltIn = ParseEmbedded(".sweep");
  const std::optional<std::string> text = RegisteredSuite(op.name());
  auto lines =
      text ? LinesAbout(op, ParseSweep(*text, "the suite of " + op.name(), KnownOperators()))
           : LinesAbout(op, kBuiltIn);
  if (lines.ok() && lines->empty())
    return InvalidArgument(op.name(), " has no suite; give it one, or name its cases");
  return lines;
}

absl::StatusOr<std::vector<SweepLine>> ProbeLinesOf(const Operator& op) {
  static const auto kProbes = ParseEmbedded(".cases");
  return LinesAbout(op, kProbes);
}

bool HasTag(const SweepLine& line, const std::string& tag) {
  return std::ranges::count(line.tags(), tag) > 0;
}

}  // namespace tessera::conformance
