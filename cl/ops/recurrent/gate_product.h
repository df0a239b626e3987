// The product of a recurrent layer's stage, as one work-group computes its share of it.

#ifndef TESSERA_CL_OPS_RECURRENT_GATE_PRODUCT_H_
#define TESSERA_CL_OPS_RECURRENT_GATE_PRODUCT_H_

#include <cstdint>
#include <string>

#include "cl/abi/recipe.h"
#include "cl/ops/recurrent/schedule.h"
#include "cl/writer/array.h"
#include "cl/writer/launch_writer.h"

namespace tessera::recurrent {

// Of each sequence's vector with the rows of some neighbouring gates.
struct GateProduct {
  TensorView vectors;  // [batch, depth], or several of those.
  TensorView matrix;   // A slot, [all gates * units, depth].
  int first_gate = 0;
  int gates = 1;
};

// Computes them into local memory, for the block of units and the sequences that the work-group's
// first and second ids name. A barrier must follow.
class GateSums {
 public:
  // `which` chooses among several sets of vectors.
  GateSums(const DeviceInfo& device, writer::LaunchWriter& w, const LayerSchedule& s,
           const std::string& name, int64_t units, const GateProduct& product,
           const writer::Tile& which);

  int block() const { return block_; }
  writer::Tile Load(const writer::Tile& row, int gate, const writer::Tile& offset,
                    int width) const {
    return sums_.Load((row * gates_ + (gate - first_gate_)) * block_ + offset, width, width);
  }

 private:
  int block_;
  int first_gate_;
  int gates_;
  writer::Array sums_;
};

}  // namespace tessera::recurrent

#endif  // TESSERA_CL_OPS_RECURRENT_GATE_PRODUCT_H_
