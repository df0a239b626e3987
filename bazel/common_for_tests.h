// As common.h, for tests.

#ifndef TESSERA_BAZEL_COMMON_FOR_TESTS_H_
#define TESSERA_BAZEL_COMMON_FOR_TESTS_H_

#include "bazel/common.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

#endif  // TESSERA_BAZEL_COMMON_FOR_TESTS_H_
