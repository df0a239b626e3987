// Spends a suite's compile time. A group is a variant with everything else that decides its
// program; a suite then runs many sizes on it.

#ifndef TESSERA_CONFORMANCE_SUITES_GROUPS_H_
#define TESSERA_CONFORMANCE_SUITES_GROUPS_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "conformance/suites/builder.h"
#include "core/ops/variant.h"

namespace tessera::conformance {

// Kernels take their fast paths only on rows that are aligned to 16 bytes.
enum class Alignment {
  kAligned,  // Aligned rows, and k a multiple of 16 bytes.
  kRaggedK,  // Aligned rows, and k odd.
  kUnaligned,
};

struct Group {
  Placement placement() const {
    return alignment == Alignment::kUnaligned ? Placement::kUnaligned : Placement::kAligned;
  }

  Variant variant;
  std::string type;  // Words of a case line.
  Alignment alignment = Alignment::kAligned;
};

// Hands out options so that each family meets all of them as early as it can, at each alignment.
class Rota {
 public:
  const std::string& Next(const Group& group, std::span<const std::string> options);

 private:
  std::map<std::pair<std::string, std::string>, int> uses_;  // By scope and option.
};

struct Sweepable {
  std::vector<std::string> problems;  // Lines without a type, on which variants are listed.
  std::vector<std::string> types;
  // If false, the default tier leaves the values of parameters to another operator with the same
  // kernels, unless the device is a GPU.
  bool covers_parameters = true;
};

// Each selected variant at every alignment, then the choices of every target's heuristic.
std::vector<Group> GroupsOf(const Sweepable& sweepable, SuiteBuilder& suite);

struct Size {
  int64_t batch = 1;
  int64_t m = 1;
  int64_t n = 1;
  int64_t k = 1;

  friend bool operator==(const Size&, const Size&) = default;
};

// Sizes below, at and above the variant's tile, several tiles, 1 and primes.
std::vector<Size> SizesOf(const Group& group, const SuiteBuilder& suite);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SUITES_GROUPS_H_
