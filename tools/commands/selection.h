// The flags that choose cases, as plain data.

#ifndef TESSERA_TOOLS_COMMANDS_SELECTION_H_
#define TESSERA_TOOLS_COMMANDS_SELECTION_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/io/cases.h"

namespace tessera {

struct Shard {
  int index = 0;
  int count = 1;
};

struct CaseFlags : CaseSources {
  std::vector<std::string> variants;
  bool all_variants = false;
  std::vector<std::string> filters;
  std::vector<std::string> excludes;
  bool list = false;
  int draw = 0;  // Unless 0, only so many cases, at random.
  uint64_t draw_seed = 1;
};

struct SelectionFlags {
  std::vector<std::string> ops;
  Shard shard;
  std::string tier = "quick";
  std::optional<double> random_seconds;
};

}  // namespace tessera

#endif  // TESSERA_TOOLS_COMMANDS_SELECTION_H_
