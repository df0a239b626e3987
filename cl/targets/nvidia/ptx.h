// Inline PTX, which NVIDIA's OpenCL C compiler accepts.

#ifndef TESSERA_CL_TARGETS_NVIDIA_PTX_H_
#define TESSERA_CL_TARGETS_NVIDIA_PTX_H_

#include <string>
#include <vector>

#include "cl/writer/array.h"
#include "cl/writer/kernel_writer.h"
#include "cl/writer/tile.h"

namespace tessera::ptx {

// Each element of each tile is one operand: %0, %1, ... count through the three lists in order.
struct Instruction {
  std::string text;
  std::vector<writer::Tile> outputs;
  std::vector<writer::Tile> updates;  // Read and written.
  std::vector<writer::Tile> inputs;
  bool pure = false;  // It only computes its outputs, so the compiler may move or drop it.
};

void Write(writer::KernelWriter& w, const Instruction& instruction);

// The result of a pure instruction whose %0 is a scalar of `type`.
writer::Tile Compute(writer::KernelWriter& w, DataType type, const std::string& text,
                     const std::vector<writer::Tile>& inputs);

// "{%first, ..., %(first + count - 1)}".
std::string OperandList(int first, int count);

// The u32 address by which PTX knows an element of a local array.
writer::Tile SharedAddress(const writer::Array& array, const writer::Tile& index);

// PTX's name for an operand type of a matrix instruction.
std::string OperandType(DataType type);

}  // namespace tessera::ptx

#endif  // TESSERA_CL_TARGETS_NVIDIA_PTX_H_
