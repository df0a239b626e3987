// The system headers that nearly every file includes. Parsing them once halves a build's time.

#ifndef TESSERA_BAZEL_COMMON_H_
#define TESSERA_BAZEL_COMMON_H_

#include <algorithm>
#include <any>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

#endif  // TESSERA_BAZEL_COMMON_H_
