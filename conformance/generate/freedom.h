// Learns by trial which values of a problem's numbers keep its programs.
//
// A trial writes the kernels' text, which costs as much as running a small case. So many numbers
// change in each, and each refusal is traced to one number and remembered: as a bound, as an
// alignment that needs another program, or else as that one value.

#ifndef TESSERA_CONFORMANCE_GENERATE_FREEDOM_H_
#define TESSERA_CONFORMANCE_GENERATE_FREEDOM_H_

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "conformance/generate/dry_run.h"
#include "conformance/generate/numbers.h"

namespace tessera::conformance {

class Freedom {
 public:
  // The arguments must outlive it.
  Freedom(const DryRun& dry_run, const Numbers& numbers, const Variant& variant,
          const ProgramSet& programs);

  // The least dimensions above 1 that keep the programs, with the other numbers as they were.
  Dims Least();
  // Tries each number's neighbours, which shows those that the programs fix.
  void Probe(const Dims& from);
  // Whether the value is worth a trial.
  bool Allows(size_t number, int64_t value) const;
  // Moves as many of `values` to the wanted ones as keeps the programs.
  void Approach(const Dims& wanted, Dims& values);

  std::optional<Problem> With(const Dims& values) const { return numbers_.With(values, pitch_); }
  bool Keeps(const Problem& problem);

 private:
  struct Record {
    int64_t low, high;               // No value beyond these keeps the programs.
    int64_t least, most;             // Of the values that did.
    std::map<int64_t, bool> aligns;  // Whether each alignment that was tried does.
    std::set<int64_t> refused;
  };

  int64_t AlignmentOf(size_t number, int64_t value) const;
  bool IsKnown(size_t number, int64_t value) const;
  void Apply(std::span<const size_t> changed, const Dims& wanted, Dims& values);
  void Refuse(size_t number, int64_t value);

  const DryRun& dry_run_;
  const Numbers& numbers_;
  const Variant& variant_;
  const ProgramSet& programs_;
  std::vector<Record> records_;
  std::map<std::string, bool> trials_;  // By line.
  Pitch pitch_ = Pitch::kTight;
};

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_GENERATE_FREEDOM_H_
