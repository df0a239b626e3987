// Pieces of C source. Whatever text they are given stays text.
//
//   StringLiteral("a \"b\"\n");  // "a \"b\"\n", with its quotes.
//   Identifier("2 x");           // x2_x
//   DoubleLiteral(-1.0 / 0.0);   // -INFINITY

#ifndef TESSERA_CONFORMANCE_REPRO_C_TEXT_H_
#define TESSERA_CONFORMANCE_REPRO_C_TEXT_H_

#include <cstddef>
#include <span>
#include <string>

#include "absl/strings/string_view.h"
#include "core/data_type.h"

namespace tessera::repro {

std::string StringLiteral(absl::string_view text);
// A literal for each line, each on a line of its own after `indent`.
std::string StringLiteralLines(absl::string_view text, absl::string_view indent);
// Lines that start with "// ". Long ones are wrapped.
std::string Comment(absl::string_view text);
std::string Identifier(absl::string_view text);
std::string DoubleLiteral(double value);
// Such as "(const float[]){1.5f, 2.0f}". Types that C lacks, and NaNs, are given as their bits.
std::string ArrayLiteral(DataType type, std::span<const std::byte> bytes);

// The items with `separator` between them, in lines that start with `indent` after the first.
std::string JoinInLines(std::span<const std::string> items, absl::string_view separator,
                        absl::string_view indent);

}  // namespace tessera::repro

#endif  // TESSERA_CONFORMANCE_REPRO_C_TEXT_H_
