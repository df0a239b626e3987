#include "conformance/inputs/random.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>

#include "conformance/inputs/float_format.h"

namespace tessera::conformance {
namespace {

// `lane` in each `bytes`-wide lane of a word.
uint64_t Repeat(uint64_t lane, int bytes) {
  uint64_t word = 0;
  for (int shift = 0; shift < 64; shift += 8 * bytes) word |= lane << shift;
  return word;
}

template <typename Element>
void FillFromAs(std::span<std::byte> bytes, const HostTensor& palette, Random& random) {
  Element choices[kPaletteSize];
  std::memcpy(choices, palette.bytes().data(), sizeof(choices));
  Random local = random;  // Stores through std::byte would force the caller's back to memory.
  uint64_t bits = 0;
  for (size_t i = 0; i < bytes.size() / sizeof(Element); ++i, bits >>= 8) {
    if (i % 8 == 0) bits = local.Next();
    std::memcpy(bytes.data() + i * sizeof(Element), &choices[bits % kPaletteSize], sizeof(Element));
  }
  random = local;
}

}  // namespace

void FillRandom(HostTensor& tensor, Random& random, int exponent) {
  uint64_t keep = ~uint64_t{0};
  uint64_t add = 0;
  if (IsFloat(tensor.dtype())) {
    // Keeps the sign, the fraction and the exponent's lowest bit, which picks one of two binades.
    const FloatFormat format = FormatOf(tensor.dtype());
    const int size = SizeOf(tensor.dtype());
    const uint64_t sign = uint64_t{1} << (8 * size - 1);
    const uint64_t lower_binade = exponent - 2 + (1 - format.min_exponent);
    keep = Repeat(sign | ((uint64_t{1} << format.digits) - 1), size);
    add = Repeat(lower_binade << (format.digits - 1), size);
  } else if (tensor.dtype() == DataType::kBool) {
    keep = Repeat(1, 1);
  }
  const std::span<std::byte> bytes = tensor.bytes();
  const size_t whole = bytes.size() / 8 * 8;
  Random local = random;
  for (size_t i = 0; i < whole; i += 8) {
    const uint64_t word = (local.Next() & keep) + add;
    std::memcpy(bytes.data() + i, &word, 8);
  }
  const uint64_t last = (local.Next() & keep) + add;
  std::copy_n(reinterpret_cast<const std::byte*>(&last), bytes.size() - whole,
              bytes.begin() + whole);
  random = local;
}

void FillFrom(HostTensor& tensor, const HostTensor& palette, Random& random) {
  switch (SizeOf(tensor.dtype())) {
    case 1:
      return FillFromAs<uint8_t>(tensor.bytes(), palette, random);
    case 2:
      return FillFromAs<uint16_t>(tensor.bytes(), palette, random);
    case 4:
      return FillFromAs<uint32_t>(tensor.bytes(), palette, random);
    default:
      return FillFromAs<uint64_t>(tensor.bytes(), palette, random);
  }
}

}  // namespace tessera::conformance
