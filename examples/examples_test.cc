// Runs each example, and checks what it prints.

#include <cstdio>
#include <string>

#include "gtest/gtest.h"

namespace {

std::string OutputOf(const char* program) {
  FILE* pipe = popen(program, "r");
  if (pipe == nullptr) return "(did not start)";
  std::string output;
  for (int c = std::fgetc(pipe); c != EOF; c = std::fgetc(pipe)) output += static_cast<char>(c);
  EXPECT_EQ(pclose(pipe), 0);
  return output;
}

TEST(Examples, CustomKernel) {
  EXPECT_EQ(OutputOf("examples/custom_kernel"), "0 3 3 3 0\n4 6 9 12 14\n");
}

TEST(Examples, Gemm) { EXPECT_EQ(OutputOf("examples/gemm"), "58 64\n139 154\n"); }

}  // namespace
