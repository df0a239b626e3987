// What a copy, a concatenation and a fill all are: dst takes each element from whichever source has
// it, or else from the border. This simplifies one, so that it moves wide words on few axes.

#ifndef TESSERA_CL_KERNELS_GENERATORS_ASSEMBLY_H_
#define TESSERA_CL_KERNELS_GENERATORS_ASSEMBLY_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "cl/kernels/generators/copy.h"

namespace tessera {

inline constexpr int kWordBytes = 4;

DataType UnsignedOfSize(int bytes);

// All sources have maps on the same axes.
struct Assembly {
  struct Source {
    TensorView view;
    std::vector<AxisMap> maps;
  };

  // Applies `change` to dst and to each source.
  void ForViews(const std::function<void(TensorInfo&)>& change) {
    change(dst.info);
    for (Source& source : sources) change(source.view.info);
  }
  bool AllViews(const std::function<bool(const TensorInfo&)>& test) const {
    return test(dst.info) &&
           std::ranges::all_of(sources, [&](const Source& s) { return test(s.view.info); });
  }
  void ForMaps(const std::function<void(AxisMap&)>& change) {
    for (Source& source : sources) std::ranges::for_each(source.maps, change);
  }
  const AxisMap* MapOf(int axis) const {
    if (sources.empty()) return nullptr;
    const auto map = std::ranges::find(sources[0].maps, axis, &AxisMap::axis);
    return map == sources[0].maps.end() ? nullptr : &*map;
  }
  // Whether neighbours along the axis stay neighbours, within a source.
  bool Shifts(int axis) const {
    const AxisMap* map = MapOf(axis);
    return map == nullptr || (map->direction == 1 && map->spacing == 1);
  }

  TensorView dst;
  std::vector<Source> sources;
  Pad::Mode border = Pad::Mode::kConstant;
  double value = 0;
};

// Orders and merges the axes, and pairs narrow elements into words. The views must be of bits.
void Simplify(Assembly& a);

// What divides every place along the last axis where a source begins or ends, or 0 if none does.
int64_t GrainOf(const Assembly& a);

}  // namespace tessera

#endif  // TESSERA_CL_KERNELS_GENERATORS_ASSEMBLY_H_
