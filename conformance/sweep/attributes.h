// Reads and changes the attributes of an operator without knowing which operator it is.
//
//   for (const Attribute& attribute : AttributesOf(op))
//     if (attribute.key == "stride") attribute.integers[0] = 2;

#ifndef TESSERA_CONFORMANCE_SWEEP_ATTRIBUTES_H_
#define TESSERA_CONFORMANCE_SWEEP_ATTRIBUTES_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/ops/operator.h"

namespace tessera::conformance {

struct Attribute {
  std::string key;
  bool has_commas = false;           // Its value is a list, or text.
  bool integral = false;             // It is an integer, or a list of them.
  std::span<int64_t> integers;       // Those integers, inside the operator.
  std::vector<std::string> choices;  // Of a flag or an enumeration, as a case line spells them.
  int index = 0;                     // Of the operator's own choice.
};

std::vector<Attribute> AttributesOf(Operator& op);

}  // namespace tessera::conformance

#endif  // TESSERA_CONFORMANCE_SWEEP_ATTRIBUTES_H_
