// Pairwise (all-pairs) testing of the parameters of each variant family.
//
// Every combination of m0, n0, k0 and the rest would be too many programs. Instead each parameter's
// values are grouped into levels, and for any two parameters each legal pair of levels is tested.

#ifndef TESSERA_CONFORMANCE_GENERATE_VARIANTS_PAIRWISE_H_
#define TESSERA_CONFORMANCE_GENERATE_VARIANTS_PAIRWISE_H_

#include <compare>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "cl/abi/device_info.h"
#include "conformance/generate/tiers.h"
#include "conformance/generate/variants/variant_search.h"

namespace tessera::conformance {

// Two parameters of a family, each at one of its levels. If both are the same parameter, it stands
// for that one level.
struct LevelPair {
  std::string family;
  std::string first;
  int first_level = 0;
  std::string second;
  int second_level = 0;

  friend auto operator<=>(const LevelPair&, const LevelPair&) = default;
};

// Groups into levels the values that the variant search found for each parameter. Launch hints are
// left out.
class Levels {
 public:
  enum class Grain {
    kThree,  // The default or else the least value, the lower half of the rest, and the upper.
    kEachValue,
  };

  // Stands for a parameter that a variant leaves at its default.
  static constexpr int kUnset = -1;
  // The ascending values of each level, by parameter.
  using Family = std::map<std::string, std::vector<std::vector<int>>>;

  Levels(std::span<const FoundVariant> found_variants, Grain grain);

  const std::map<std::string, Family>& families() const { return families_; }
  // Negative if the variant's value is in none.
  int LevelOf(const Variant& variant, const std::string& parameter) const;
  std::vector<LevelPair> PairsIn(const Variant& variant) const;

 private:
  std::map<std::string, Family> families_;
};

Variant WithValue(Variant variant, const std::string& parameter, int value);

// A few batches that cover the legal pairs which the variants in `swept` lack. A pair is legal if
// some found variant is still accepted with the pair in place of its own two values.
std::vector<Batch> CoverPairs(std::span<const FoundVariant> found_variants, const Levels& levels,
                              std::span<const Variant> swept, const DeviceInfo& device);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_VARIANTS_PAIRWISE_H_
