// Intel's GPUs. Their matrix engines are not used.

#ifndef TESSERA_CL_TARGETS_INTEL_PROFILE_H_
#define TESSERA_CL_TARGETS_INTEL_PROFILE_H_

#include "cl/targets/profile.h"

namespace tessera {

TargetProfile IntelProfile();

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_INTEL_PROFILE_H_
