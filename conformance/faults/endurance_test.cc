// Many threads, and many cycles, on one Context.

#include <malloc.h>

#include <cstdint>
#include <iostream>
#include <latch>
#include <thread>
#include <vector>

#include "cl/ops/matrix/matrix.h"
#include "cl/plan/plan.h"
#include "cl/runtime/testing.h"
#include "conformance/faults/opencl_shim.h"

// Only a sanitizer, which replaces malloc, defines it.
extern "C" [[gnu::weak]] size_t __sanitizer_get_current_allocated_bytes();

namespace tessera {
namespace {

// The driver's too.
int64_t LiveHeapBytes() {
  if (__sanitizer_get_current_allocated_bytes != nullptr)
    return static_cast<int64_t>(__sanitizer_get_current_allocated_bytes());
#if __GLIBC_PREREQ(2, 33)
  const struct mallinfo2 heap = mallinfo2();
#else
  const struct mallinfo heap = mallinfo();
#endif
  return static_cast<int64_t>(heap.uordblks) + static_cast<int64_t>(heap.hblkhd);
}

// Allocates, plans, binds, runs and checks a product whose shape and data depend on `number`.
void Cycle(const Context& context, int number, const char* variant) {
  const int64_t m = 2 + number % 97;
  const auto factor = static_cast<float>(number);
  const Tensor dst = Must(Tensor::Allocate(context, F32({m, 3})));
  const Tensor scale = Must(
      Tensor::Copy(context, std::vector<float>{factor, 0, 0, 0, factor, 0, 0, 0, factor}, {3, 3}));
  Must(RunOnce(context, Gemm(), {{"a", IotaTensor(context, {m, 3})}, {"b", scale}, {"dst", dst}},
               {.variant = Must(ParseVariant(variant))}));
  std::vector<float> expected = Iota(3 * m);
  for (float& value : expected) value *= factor;
  ASSERT_EQ(ValuesOf(dst), expected) << "cycle " << number;
}

constexpr char kOneKernel[] = "native:m0=1,n0=1,k0=1";
constexpr char kWithWorkspace[] = "reshaped_rhs:m0=1,n0=1,k0=1";

TEST(Endurance, EightThreadsShareAContext) {
  constexpr int kThreads = 8;
  const int64_t references = shim::LiveReferences();
  {
    const Context context = Must(Context::Create());
    std::latch start(kThreads);
    std::vector<std::jthread> threads(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads[thread] = std::jthread([&, thread] {
        // Some share the queue too.
        const Context own = thread < kThreads / 2 ? context : Must(context.WithNewQueue());
        start.arrive_and_wait();
        for (int i = 0; i < 40; ++i)
          Cycle(own, thread * 1000 + i, (thread + i) % 2 == 0 ? kOneKernel : kWithWorkspace);
      });
    }
  }
  EXPECT_EQ(shim::LiveReferences(), references);
}

TEST(Endurance, TenThousandCyclesLeaveMemoryFlat) {
  constexpr int kCycles = 10000;
  const auto run = [](int cycles) {
    for (int i = 0; i < cycles && !HasFailure(); ++i)
      Cycle(TestContext(), i, i % 4 == 0 ? kWithWorkspace : kOneKernel);
    Must(TestContext().Finish());
  };
  run(4 * 97);
  const int64_t references = shim::LiveReferences();
  const int64_t bytes = LiveHeapBytes();
  run(kCycles);
  const int64_t growth = LiveHeapBytes() - bytes;
  std::cout << "the heap grew by " << growth << " bytes\n";
  EXPECT_EQ(shim::LiveReferences(), references);
  // The smallest block, lost in each cycle, would be four times as much.
  EXPECT_LT(growth, 8 * kCycles);

  const std::vector<char> kept(16 * kCycles + std::abs(growth));
  EXPECT_GT(LiveHeapBytes() - bytes, 8 * kCycles) << "the measure is blind";
}

}  // namespace
}  // namespace tessera
