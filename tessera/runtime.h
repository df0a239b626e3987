// Devices, tensors, planning and tuning, with no operator. Each header in tessera/ops adds one
// family, and a program links only those that it names.

#ifndef TESSERA_TESSERA_RUNTIME_H_
#define TESSERA_TESSERA_RUNTIME_H_

// IWYU pragma: begin_exports
#include "cl/plan/binding.h"
#include "cl/plan/plan.h"
#include "cl/plan/timer.h"
#include "cl/plan/tuning_table.h"
#include "cl/runtime/context.h"
#include "cl/runtime/device.h"
#include "cl/runtime/event.h"
#include "cl/runtime/tensor.h"
#include "cl/tuner/tuner.h"
#include "core/data_type.h"
#include "core/float16.h"
#include "core/host_tensor.h"
#include "core/ops/case_line.h"
#include "core/ops/problem.h"
#include "core/status.h"
#include "core/tensor_info.h"
#include "core/version.h"
// IWYU pragma: end_exports

#endif  // TESSERA_TESSERA_RUNTIME_H_
