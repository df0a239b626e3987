// Each work-item computes one block of Philox, which gives eight elements.

#include "cl/ops/random/random.h"

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <vector>

#include "cl/kernels/generators/grid.h"
#include "cl/kernels/recipe_writer.h"
#include "core/math.h"

namespace tessera {
namespace {

using writer::Tile;
using enum DataType;

constexpr int kBlockWords = 8;

Tile PhiloxWords(GridKernel& w, const Tile& key, const Tile& block, const Tile& counter) {
  const auto wide = [&](const char* name, int64_t high, int64_t low) {
    return w.Let(name, w.Let("high", Tile::Integer(kU64, high)) << 32 | low);
  };
  const std::array multipliers = {wide("multiplier", 0xD2E7470E, 0xE14C6C93),
                                  wide("multiplier", 0xCA5A8263, 0x95121157)};
  const std::array bumps = {wide("bump", 0x9E3779B9, 0x7F4A7C15),
                            wide("bump", 0xBB67AE85, 0x84CAA73B)};
  const Tile zero = w.Let("zero", Tile::Integer(kU64, 0));
  std::array keys = {w.Let("key", key), zero};
  std::array x = {w.Let("x", Cast(block, kU64) + 1), w.Let("x", counter), zero, zero};
  for (int round = 0; round < 10; ++round) {
    for (int i = 0; i < 2 && round > 0; ++i) keys[i] = w.Let("key", keys[i] + bumps[i]);
    x = {w.Let("x", MultiplyHigh(x[2], multipliers[1]) ^ x[1] ^ keys[0]),
         w.Let("x", x[2] * multipliers[1]),
         w.Let("x", MultiplyHigh(x[0], multipliers[0]) ^ x[3] ^ keys[1]),
         w.Let("x", x[0] * multipliers[0])};
  }
  return w.Let("words", Reinterpret(Tile::JoinColumns({x.begin(), x.end()}), kU32));
}

Tile Fractions(GridKernel& w, const Tile& words, int digits) {
  return w.Let("fractions", Cast(words >> (32 - digits), kF32) * std::ldexp(1.0, -digits));
}

Tile BoxMuller(GridKernel& w, const Tile& fractions) {
  std::array<std::vector<Tile>, 2> halves;
  for (int i = 0; i < kBlockWords; ++i) halves[i % 2].push_back(fractions.Column(i));
  const Tile radius = w.Let("radius", Sqrt(-2.0 * Log(1.0 - Tile::JoinColumns(halves[0]))));
  const Tile angle = w.Let("angle", Tile::JoinColumns(halves[1]) * (2 * std::numbers::pi));
  const std::array parts = {w.Let("even", radius * Cos(angle)), w.Let("odd", radius * Sin(angle))};
  std::vector<Tile> normals(kBlockWords);
  for (int i = 0; i < kBlockWords; ++i) normals[i] = parts[i % 2].Column(i / 2);
  return w.Let("normals", Tile::JoinColumns(normals));
}

void AddRandomNumbers(RecipeWriter& r, const Problem& problem) {
  TensorView out = SlotOf(problem, "dst");
  const int64_t elements = out.info.elements();
  out.info = out.info.Reshape({elements}).value_or(out.info);
  GridKernel w(r, "random", Dims{CeilDiv(elements, kBlockWords)});
  const Tile key = w.Elements("key", SlotOf(problem, "key")).Get({});
  const Tile counter = w.Elements("counter", SlotOf(problem, "counter")).Get({});
  const Tile words = PhiloxWords(w, key, w.at()[0], counter);
  const int digits = out.info.dtype == kF32 ? 24 : (out.info.dtype == kF16 ? 11 : 8);
  const bool normal =
      problem.op().As<RandomNumbers>()->distribution == RandomNumbers::Distribution::kNormal;
  const Tile values = normal ? BoxMuller(w, Fractions(w, words, 24)) : Fractions(w, words, digits);

  const writer::TensorArgument dst = w.Tensor(out, Access::kWrite);
  const Tile first = w.Let("first", w.at()[0] * kBlockWords);
  const Tile left = w.Let("left", w.IntScalar("elements", elements) - first);
  const auto store_each = [&] {
    for (int i = 0; i < kBlockWords; ++i) {
      w.If(i < left, [&] {
        const Coordinates at = Decompose(w, "extent", w.Let("index", first + i), out.info.shape);
        dst.Store(dst.AddressOf(at), values.Column(i));
      });
    }
  };
  if (out.info.rank() == 1 && dst.contiguous(0)) {
    w.If(
        left >= kBlockWords,
        [&] { dst.Store(dst.AddressOf({first}), values, dst.type().alignment); }, store_each);
  } else {
    store_each();
  }
  w.End();
}

}  // namespace

Implementation ImplementationOf(const RandomNumbers& /*op*/) {
  return ImplementPlainly(AddRandomNumbers);
}

}  // namespace tessera
