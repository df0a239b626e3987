#include "conformance/mutation/mutants.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cl/ops/registry.h"
#include "cl/plan/plan.h"
#include "cl/writer/emitter.h"
#include "conformance/check/capability.h"
#include "conformance/generate/tiers.h"
#include "conformance/mutation/faults.h"
#include "conformance/mutation/ir_capture.h"
#include "core/status.h"
#include "core/text.h"
#include "xxhash.h"

namespace tessera::mutation {
namespace {

using absl::StrCat;

struct Program {
  std::string op;  // The first that runs it.
  ir::Function function;
  std::vector<SizedCase> cases;
};
using Programs = std::map<std::string, Program>;  // By text.

// One of the places where an id's change can be made.
struct Site {
  uint64_t lot = UINT64_MAX;
  const Programs::value_type* program = nullptr;
  Fault fault;
};

uint64_t Hash(absl::string_view text, uint64_t seed) {
  return XXH64(text.data(), text.size(), seed);
}

absl::Status AddPrograms(const Case& c, const DeviceInfo& device, Programs& programs) {
  TESSERA_ASSIGN_OR_RETURN(const Implementation implementation, FindImplementation(c.problem.op()));
  if (conformance::MissingForTensors(c.problem, device)) return absl::OkStatus();
  absl::StatusOr<Selection> selection;
  const std::vector<ir::Function> functions = CaptureKernels([&] {
    selection = SelectVariant(device, c.problem, implementation, {.variant = c.variant});
  });
  // The sweep skips it on this device.
  if (absl::IsUnimplemented(selection.status())) return absl::OkStatus();
  SizedCase sized{FormatCase(c)};
  TESSERA_RETURN_IF_ERROR(WithContext(sized.line, selection.status()));
  for (const auto& [slot, info] : c.problem.tensors()) sized.elements += info.elements();
  for (const Launch& launch : selection->recipe.launches) {
    if (launch.window.iterations() == 0) continue;
    Program& program = programs[launch.kernel.text];
    if (program.cases.empty()) {
      const auto function = std::ranges::find(functions, launch.kernel.text, ir::Emit);
      if (function == functions.end())
        return absl::InternalError(
            StrCat(sized.line, ": kernel ", launch.kernel.name, " was not captured"));
      program = {c.problem.op().name(), *function};
    }
    if (program.cases.empty() || program.cases.back().line != sized.line)
      program.cases.push_back(sized);
  }
  return absl::OkStatus();
}

absl::StatusOr<Programs> ProgramsOf(const std::string& family, const DeviceInfo& device) {
  conformance::SuiteOptions options = {.tier = conformance::Tier::kDefault};
  for (const Operator& op : KnownOperators()) {
    if (FamilyOf(op) == family) options.ops.push_back(op.name());
  }
  TESSERA_ASSIGN_OR_RETURN(const std::vector<conformance::Batch> batches,
                           conformance::BatchesOf(device, options));
  Programs programs;
  for (const conformance::Batch& batch : batches) {
    for (const Case& c : batch) TESSERA_RETURN_IF_ERROR(AddPrograms(c, device, programs));
  }
  for (auto& [text, program] : programs)
    std::ranges::stable_sort(program.cases, {}, &SizedCase::elements);
  return programs;
}

// Without literals, lanes (.s3) and the suffixes of a variable's copies (_2, _v2).
std::string WithoutNumbers(absl::string_view text) {
  const auto in_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  std::string kept;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    end = std::find_if_not(text.begin() + begin + 1, text.end(),
                           [&](char c) {
                             return in_word(c) && c != '_' &&
                                    (in_word(text[begin]) || text[begin] == '.');
                           }) -
          text.begin();
    const absl::string_view piece = text.substr(begin, end - begin);
    const size_t digit = piece.find_first_not_of("_v");
    const bool numbered =
        digit != absl::string_view::npos && piece[0] != 'v' && absl::ascii_isdigit(piece[digit]);
    if (!numbered && piece[0] != '.') absl::StrAppend(&kept, piece);
  }
  return kept;
}

// An id may apply at many sites. Each site draws a seeded random number, and the lowest wins.
std::map<std::string, Site> ChooseSites(const std::string& family, const Programs& programs,
                                        uint64_t seed) {
  std::map<std::string, Site> sites;
  for (const auto& entry : programs) {
    const auto& [text, program] = entry;
    uint64_t lot = Hash(text, seed);
    for (Fault& fault : FaultsOf(program.function)) {
      const std::string key = StrCat(program.op, " ", program.function.properties.name, " ",
                                     WithoutNumbers(fault.change));
      Site& site = sites[StrCat(family, "/", fault.kind, "/",
                                absl::Hex(Hash(key, 0) >> 32, absl::kZeroPad8))];
      lot = Hash("next", lot);
      if (lot <= site.lot) site = {lot, &entry, std::move(fault)};
    }
  }
  return sites;
}

// An id's place depends on its own hash, so new and removed ids hardly disturb the others.
std::vector<std::string> InSeededOrder(const std::map<std::string, Site>& sites, uint64_t seed) {
  std::vector<std::tuple<int, uint64_t, std::string>> order;
  order.reserve(sites.size());
  for (const auto& [id, site] : sites) order.emplace_back(0, Hash(id, seed), id);
  std::ranges::sort(order);
  std::map<std::string, int> turns;
  for (auto& [turn, hash, id] : order) turn = turns[sites.at(id).fault.kind]++;
  std::ranges::sort(order);
  std::vector<std::string> ids;
  ids.reserve(order.size());
  for (auto& [turn, hash, id] : order) ids.push_back(std::move(id));
  return ids;
}

}  // namespace

absl::StatusOr<Population> DrawMutants(const std::string& family, const DeviceInfo& device,
                                       uint64_t seed, int count,
                                       const std::vector<std::string>& wanted) {
  std::set<std::string> families;
  for (const Operator& op : KnownOperators()) families.insert(FamilyOf(op));
  TESSERA_RETURN_IF_ERROR(FindName("family", family, {families.begin(), families.end()}).status());
  TESSERA_ASSIGN_OR_RETURN(const Programs programs, ProgramsOf(family, device));
  const std::map<std::string, Site> sites = ChooseSites(family, programs, seed);
  Population population{InSeededOrder(sites, seed)};
  for (int i = 0; i < std::ssize(population.ids); ++i) {
    const std::string& id = population.ids[i];
    if (i >= count && std::ranges::count(wanted, id) == 0) continue;
    const Site& site = sites.at(id);
    const auto& [text, program] = *site.program;
    ir::Function function = program.function;
    site.fault.plant(function);
    population.drawn.push_back(
        {id, StrCat(program.op, ", kernel ", function.properties.name, ", ", site.fault.change),
         text, ir::Emit(function), program.cases});
  }
  return population;
}

}  // namespace tessera::mutation
