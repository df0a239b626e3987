#include "conformance/mutation/mutants.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cl/ops/registry.h"
#include "cl/plan/plan.h"
#include "cl/targets/lowerings.h"
#include "cl/writer/emitter.h"
#include "conformance/check/capability.h"
#include "conformance/generate/tiers.h"
#include "conformance/mutation/bounded_waits.h"
#include "conformance/mutation/faults.h"
#include "conformance/mutation/ir_capture.h"
#include "core/status.h"
#include "core/text.h"
#include "core/threads.h"
#include "xxhash.h"

namespace tessera::mutation {
namespace {

using absl::StrCat;

struct Program {
  std::string op;  // The first that runs it.
  ir::Function function;
  bool safe = true;  // Whether its waits end, whatever its data.
  std::vector<SizedCase> cases;
  std::vector<Fault> faults;
};
using Programs = std::map<std::string, Program>;  // By text.

// One of the places where an id's change can be made.
struct Site {
  uint64_t lot = UINT64_MAX;
  const Programs::value_type* program = nullptr;
  const Fault* fault = nullptr;
};

uint64_t Hash(absl::string_view text, uint64_t seed) {
  return XXH64(text.data(), text.size(), seed);
}

// The writer settles how numbers are passed, and the lowering rewrites the kernel, only after
// the capture.
const ir::Function* Find(std::vector<ir::Function>& captured, const KernelSource& kernel,
                         const DeviceInfo& device) {
  for (ir::Function& function : captured) {
    function.properties.numbers_in_struct = kernel.numbers_in_struct;
    function.properties.struct_in_buffer = kernel.struct_in_buffer;
    if (function.properties.name != kernel.name) continue;
    ir::Function rewritten = function;
    LoweringFor(device)->Rewrite(rewritten);
    if (ir::Emit(rewritten) == kernel.text) return &function;
  }
  return nullptr;
}

absl::Status AddPrograms(const Case& c, const DeviceInfo& device, bool ptx, Programs& programs) {
  TESSERA_ASSIGN_OR_RETURN(const Implementation implementation, FindImplementation(c.problem.op()));
  if (conformance::MissingForTensors(c.problem, device)) return absl::OkStatus();
  absl::StatusOr<Selection> selection;
  std::vector<ir::Function> captured = CaptureKernels([&] {
    selection = SelectVariant(device, c.problem, implementation, {.variant = c.variant});
  });
  // The sweep skips it on this device.
  if (absl::IsUnimplemented(selection.status())) return absl::OkStatus();
  SizedCase sized{FormatCase(c)};
  TESSERA_RETURN_IF_ERROR(WithContext(sized.line, selection.status()));
  for (const auto& [slot, info] : c.problem.tensors()) sized.elements += info.elements();
  std::set<Program*> used;
  for (const Launch& launch : selection->recipe.launches) {
    if (launch.window.iterations() == 0) continue;
    const auto [entry, added] = programs.try_emplace(launch.kernel.text);
    used.insert(&entry->second);
    if (!added) continue;
    const ir::Function* function = Find(captured, launch.kernel, device);
    if (function == nullptr)
      return absl::InternalError(
          StrCat(sized.line, ": kernel ", launch.kernel.name, " was not captured"));
    entry->second = {c.problem.op().name(), *function, !ptx || Steering(*function).IgnoresData()};
  }
  // A fault in one kernel spoils the data of those that follow it.
  if (!std::ranges::all_of(used, &Program::safe)) return absl::OkStatus();
  for (Program* program : used) program->cases.push_back(sized);
  return absl::OkStatus();
}

absl::StatusOr<Programs> ProgramsOf(const Draw& draw, const DeviceInfo& device) {
  conformance::SuiteOptions options = {.tier = conformance::Tier::kDefault};
  for (const Operator& op : KnownOperators()) {
    if (FamilyOf(op) == draw.family) options.ops.push_back(op.name());
  }
  TESSERA_ASSIGN_OR_RETURN(const std::vector<conformance::Batch> batches,
                           conformance::BatchesOf(device, options));
  std::vector<Programs> by_batch(batches.size());
  const std::vector<absl::Status> statuses = ParallelMap(batches.size(), [&](size_t i) {
    absl::Status status;
    for (const Case& c : batches[i]) status.Update(AddPrograms(c, device, draw.ptx, by_batch[i]));
    return status;
  });
  Programs programs;
  for (size_t i = 0; i < batches.size(); ++i) {
    TESSERA_RETURN_IF_ERROR(statuses[i]);
    programs.merge(by_batch[i]);
    for (auto& [text, known] : by_batch[i])
      std::ranges::move(known.cases, std::back_inserter(programs.at(text).cases));
  }
  std::erase_if(programs, [](const auto& entry) { return entry.second.cases.empty(); });
  for (auto& [text, program] : programs) {
    std::ranges::stable_sort(program.cases, {}, &SizedCase::elements);
    program.faults = draw.ptx ? PtxFaultsOf(program.function) : FaultsOf(program.function);
  }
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
    for (const Fault& fault : program.faults) {
      const std::string key = StrCat(program.op, " ", program.function.properties.name, " ",
                                     WithoutNumbers(fault.change));
      Site& site = sites[StrCat(family, "/", fault.kind, "/",
                                absl::Hex(Hash(key, 0) >> 32, absl::kZeroPad8))];
      lot = Hash("next", lot);
      if (lot <= site.lot) site = {lot, &entry, &fault};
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
  for (auto& [turn, hash, id] : order) turn = turns[sites.at(id).fault->kind]++;
  std::ranges::sort(order);
  std::vector<std::string> ids;
  ids.reserve(order.size());
  for (auto& [turn, hash, id] : order) ids.push_back(std::move(id));
  return ids;
}

Population PopulationOf(const Draw& draw, const Programs& programs, uint64_t seed) {
  const std::map<std::string, Site> sites = ChooseSites(draw.family, programs, seed);
  Population population{InSeededOrder(sites, seed)};
  for (int i = 0; i < std::ssize(population.ids); ++i) {
    const std::string& id = population.ids[i];
    if (i >= draw.count && std::ranges::count(draw.wanted, id) == 0) continue;
    const Site& site = sites.at(id);
    const auto& [text, program] = *site.program;
    ir::Function function = program.function;
    site.fault->plant(function);
    population.drawn.push_back(
        {id, StrCat(program.op, ", kernel ", function.properties.name, ", ", site.fault->change),
         text, ir::Emit(function), program.cases});
  }
  return population;
}

}  // namespace

absl::StatusOr<std::vector<Population>> DrawMutants(const Draw& draw, const DeviceInfo& device) {
  std::set<std::string> families;
  for (const Operator& op : KnownOperators()) families.insert(FamilyOf(op));
  TESSERA_RETURN_IF_ERROR(
      FindName("family", draw.family, {families.begin(), families.end()}).status());
  TESSERA_ASSIGN_OR_RETURN(const Programs programs, ProgramsOf(draw, device));
  std::vector<Population> populations;
  populations.reserve(draw.seeds.size());
  for (const uint64_t seed : draw.seeds) populations.push_back(PopulationOf(draw, programs, seed));
  return populations;
}

}  // namespace tessera::mutation
