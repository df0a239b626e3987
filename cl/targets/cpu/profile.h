// CPUs, through any OpenCL driver.

#ifndef TESSERA_CL_TARGETS_CPU_PROFILE_H_
#define TESSERA_CL_TARGETS_CPU_PROFILE_H_

#include "cl/targets/profile.h"

namespace tessera {

TargetProfile CpuProfile();

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_CPU_PROFILE_H_
