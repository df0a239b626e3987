#include "cl/targets/lane_dots.h"

#include <string>

#include "cl/targets/cpu/pocl.h"
#include "cl/writer/builder.h"
#include "cl/writer/ir.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace tessera {
namespace {

using writer::KernelWriter;
using writer::Tile;

// pocl runs on the host, but a packaged build compiles for an older processor than it finds.
bool HostHasVnni([[maybe_unused]] int lanes) {
#ifdef __x86_64__
  const auto features = [](unsigned leaf, bool in_ecx) {
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    __get_cpuid_count(7, leaf, &eax, &ebx, &ecx, &edx);
    return in_ecx ? ecx : eax;
  };
  static const bool kAvx512Vnni = (features(0, true) >> 11 & 1) != 0;
  static const bool kAvxVnni = (features(1, false) >> 4 & 1) != 0;
  return lanes == 16 ? kAvx512Vnni : kAvxVnni;
#else
  return false;
#endif
}

// Of one register.
Tile WithX86Dots(KernelWriter& w, int depth, const Tile& sums, const Tile& a, const Tile& b) {
  const bool wide = sums.columns() == 16;
  const std::string registers = wide ? "v" : "x";
  const Tile result = w.Var("dots", sums);
  const char* vnni = wide ? "vpdpbusd %2, %1, %0" : "%{vex%} vpdpbusd %2, %1, %0";
  w.builder().Add({.kind = ir::Statement::Kind::kAssembly,
                   .targets = {result.expr()},
                   .values = {a.expr(), b.expr()},
                   .text = depth == 4 ? vnni : "vpmaddwd %2, %1, %0",
                   .constraints = {(depth == 4 ? "+" : "=") + registers, registers, registers}});
  return depth == 4 ? result : sums + result;
}

// The i-th of each word's values, as a u32.
Tile Field(const Tile& words, int depth, int i, bool is_signed) {
  const int bits = 32 / depth;
  const Tile at_top = words << (32 - bits * (i + 1));
  return Reinterpret(
      Reinterpret(at_top, is_signed ? DataType::kS32 : DataType::kU32) >> (32 - bits),
      DataType::kU32);
}

}  // namespace

int LaneDotDepth(const DeviceInfo& device) {
  const int lanes = PoclCpu::Of(device).x86_lanes;
  if (lanes == 0) return 1;
  return HostHasVnni(lanes) ? 4 : 2;
}

void AccumulateLaneDots(KernelWriter& w, const DeviceInfo& device, int depth, const Tile& sums,
                        const Tile& a, const Tile& b) {
  if (depth > LaneDotDepth(device)) {
    for (int i = 0; i < depth; ++i)
      sums += Field(a, depth, i, /*is_signed=*/depth == 2) * Field(b, depth, i, /*is_signed=*/true);
    return;
  }
  const int lanes = PoclCpu::Of(device).x86_lanes;
  for (int row = 0; row < sums.rows(); ++row) {
    for (int column = 0; column < sums.columns(); column += lanes) {
      const auto part = [&](const Tile& tile) {
        return tile.BroadcastTo(sums.rows(), sums.columns()).Slice(row, column, 1, lanes);
      };
      if (!w.Accept(part(a)) || !w.Accept(part(b))) return;
      part(sums).Assign(WithX86Dots(w, depth, part(sums), part(a), part(b)));
    }
  }
}

}  // namespace tessera
