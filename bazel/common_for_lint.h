// As common.h, with the project's own headers that most files include. Only clang-tidy uses it: it
// would hide missing dependencies from the build, and makes g++ no faster.

#ifndef TESSERA_BAZEL_COMMON_FOR_LINT_H_
#define TESSERA_BAZEL_COMMON_FOR_LINT_H_

#include "bazel/common.h"
#include "cl/abi/recipe.h"
#include "core/host_tensor.h"
#include "core/math.h"
#include "core/ops/activation.h"
#include "core/ops/precision.h"
#include "core/ops/problem.h"
#include "core/ops/requantization.h"
#include "core/ops/variant.h"
#include "core/status.h"

#endif  // TESSERA_BAZEL_COMMON_FOR_LINT_H_
