// Qualcomm's Adreno GPUs. The numbers follow from the vendor's published descriptions of its cores,
// and were not measured.

#ifndef TESSERA_CL_TARGETS_ADRENO_PROFILE_H_
#define TESSERA_CL_TARGETS_ADRENO_PROFILE_H_

#include "cl/targets/profile.h"

namespace tessera {

TargetProfile AdrenoProfile();

}  // namespace tessera

#endif  // TESSERA_CL_TARGETS_ADRENO_PROFILE_H_
