// NVIDIA's GPUs. The cost model is fitted to timings on an H200.

#ifndef TESSERA_CL_TARGETS_NVIDIA_PROFILE_H_
#define TESSERA_CL_TARGETS_NVIDIA_PROFILE_H_

#include "cl/targets/profile.h"

namespace tessera {

TargetProfile NvidiaProfile();

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_NVIDIA_PROFILE_H_
