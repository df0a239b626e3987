// AMD's GPUs. Their matrix cores are not used.

#ifndef TESSERA_CL_TARGETS_AMD_PROFILE_H_
#define TESSERA_CL_TARGETS_AMD_PROFILE_H_

#include "cl/targets/profile.h"

namespace tessera {

TargetProfile AmdProfile();

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_AMD_PROFILE_H_
