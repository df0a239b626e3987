// A packing is a temporary that a binding computes once from constants, such as weights in panels
// or a table, and that runs only read. Plans for different shapes often have the same one, so a
// model keeps each once, by its digest and the identity of its constants.

#ifndef TESSERA_CL_PLAN_PACKINGS_H_
#define TESSERA_CL_PLAN_PACKINGS_H_

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "cl/abi/recipe.h"

namespace tessera {

struct Packing {
  std::string temporary;
  std::string digest;              // Of how it is computed.
  std::vector<std::string> slots;  // What it is computed from.
};

struct Packings {
  static Packings Of(const Recipe& recipe);

  // Whether the launch is one of those that compute them.
  bool Includes(const Launch& launch) const;

  std::vector<Packing> results;                    // Those that a run reads.
  std::set<std::string, std::less<>> temporaries;  // The results, and the steps towards them.
  std::set<std::string, std::less<>> replaced;     // The slots that only packing reads.
};

}  // namespace tessera

#endif  // TESSERA_CL_PLAN_PACKINGS_H_
