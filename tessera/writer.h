// Kernels of your own, written in C++ over typed tiles.

#ifndef TESSERA_TESSERA_WRITER_H_
#define TESSERA_TESSERA_WRITER_H_

// IWYU pragma: begin_exports
#include "cl/runtime/kernel.h"
#include "cl/targets/lowerings.h"
#include "cl/targets/single_kernel.h"
#include "cl/writer/array.h"
#include "cl/writer/divisor.h"
#include "cl/writer/kernel_writer.h"
#include "cl/writer/launch_writer.h"
#include "cl/writer/operations.h"
#include "cl/writer/reduction.h"
#include "cl/writer/sampler.h"
#include "cl/writer/tensor_argument.h"
#include "cl/writer/tile.h"
#include "tessera/runtime.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_WRITER_H_
