// A kernel's fault reaches the wait that it concerns, once, and costs good runs little.

#include <cstdint>
#include <latch>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "cl/ops/indexing/indexing.h"
#include "cl/plan/plan.h"
#include "cl/plan/testing.h"
#include "cl/plan/timer.h"
#include "conformance/faults/fault_injection.h"

namespace tessera {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;

constexpr char kMessage[] = "gather: index 3 is out of range for axis 0 of src, whose size is 3";

// Picks two of 1, 2 and 3.
struct Lookup {
  explicit Lookup(int64_t index, const Context& context = TestContext(), const char* name = "")
      : tensors({{"src", IotaTensor(context, {3})},
                 {"indices", Must(Tensor::Copy(context, std::vector<int64_t>{0, index}, {2}))},
                 {"dst", IotaTensor(context, {2})}}),
        plan(Must(Plan::Create(context, Gather(), InfosOf(tensors)))),
        binding(Must(plan.Bind(tensors, {.name = name}))) {}

  void Pick(int64_t index) const {
    Must(tensors.at("indices").Upload(std::vector{int64_t{0}, index}));
  }
  absl::Status Download() const { return tensors.at("dst").Download().status(); }

  Tensors tensors;
  Plan plan;
  Binding binding;
};

TEST(BadIndex, EveryWayToWaitTellsOnce) {
  for (const cl_command_queue_properties properties : {0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE}) {
    const Context context = Must(TestContext().WithNewQueue(properties));
    const Lookup lookup(3, context);
    const Tensor& dst = lookup.tensors.at("dst");
    const auto run_then = [&](const Attempt& wait) {
      return [&, wait] {
        Must(lookup.binding.Run());
        return wait();
      };
    };
    const std::vector<Attempt> ways = {
        [&] { return RunOnce(lookup.plan, lookup.tensors); },
        [&] {
          Event done;
          Must(lookup.binding.Run({}, &done));
          return done.Wait();
        },
        run_then([&] {
          Event done;
          Must(context.EnqueueBarrier({}, &done));
          return done.Wait();
        }),
        run_then([&] { return context.Finish(); }),
        run_then([&] { return Must(context.WithQueue(context.queue())).Finish(); }),
        run_then([&] { return Must(Context::Wrap(context.queue())).Finish(); }),
        run_then([&] { return lookup.Download(); }),
        run_then([&] { return dst.Map(Access::kRead).status(); })};
    for (const Attempt& way : ways) {
      lookup.Pick(3);
      ExpectInvalid(way(), kMessage);
      Must(context.Finish());
      EXPECT_THAT(ValuesOf(dst), ElementsAre(1, 0));
      lookup.Pick(-1);
      Must(way());
      EXPECT_THAT(ValuesOf(dst), ElementsAre(1, 3));
    }
  }
}

TEST(BadIndex, TheErrorNamesTheBindingAndTheFirstToFail) {
  const Lookup good(1, TestContext(), "first");
  const Lookup huge(int64_t{1} << 40, TestContext(), "second");
  const Lookup bad(-4, TestContext(), "third");
  for (const Lookup* lookup : {&good, &huge, &bad}) Must(lookup->binding.Run());
  ExpectInvalid(TestContext().Finish(), "second: gather: index 2147483647 or more is out");
  Must(bad.binding.Run());
  ExpectInvalid(TestContext().Finish(), "third: gather: index -4 is out");
}

TEST(BadIndex, EachEventAnswersForItsOwnRun) {
  const Lookup lookup(0);
  std::vector<Event> events(40);
  for (int i = 0; i < std::ssize(events); ++i) {
    lookup.Pick(i % 3 == 1 ? 3 : 0);
    Must(lookup.binding.Run({}, &events[i]));
  }
  for (size_t i = events.size(); i-- > 0;) EXPECT_EQ(events[i].Wait().ok(), i % 3 != 1) << i;
  Must(TestContext().Finish());
}

TEST(BadIndex, AnEventAnswersForWhatItRestsOn) {
  const Lookup bad(3);
  const Lookup good(1);
  Event done;
  Must(bad.binding.Run({}, &done));
  for (int i = 0; i < 10; ++i) Must(good.binding.Run({}, &done));
  ExpectInvalid(done.Wait(), kMessage);

  const Lookup elsewhere(1, Must(TestContext().WithNewQueue()));
  Must(bad.binding.Run({}, &done));
  Must(elsewhere.binding.Run({&done, 1}));
  ExpectInvalid(elsewhere.Download(), kMessage);
  Must(TestContext().Finish());
}

TEST(BadIndex, CallsThatWaitByThemselvesLeaveEarlierErrorsAlone) {
  const Lookup lookup(3);
  Must(lookup.binding.Run());
  Must(TimeBinding(lookup.binding, {.max_samples = 1, .runs_per_sample = 1}));
  lookup.Pick(1);
  Must(RunOnce(lookup.plan, lookup.tensors));
  ExpectInvalid(TestContext().Finish(), kMessage);
}

TEST(BadIndex, ItOutlivesItsBindingAndIsNotLeftForTheNext) {
  Must(Lookup(3).binding.Run());
  ExpectInvalid(TestContext().Finish(), kMessage);
  const Lookup next(1);
  Must(next.binding.Run());
  Must(next.Download());
}

TEST(BadIndex, ThreadsOnOneQueueGetTheirOwnErrors) {
  constexpr int kThreads = 4;
  std::latch start(kThreads);
  std::vector<std::jthread> threads(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads[thread] = std::jthread([&, thread] {
      const Lookup lookup(thread);
      start.arrive_and_wait();
      for (int i = 0; i < 50; ++i) {
        Must(lookup.binding.Run());
        EXPECT_EQ((i % 2 == 0 ? lookup.Download() : TestContext().Finish()).ok(), thread < 3);
      }
    });
  }
}

TEST(BadIndex, AThreadThatWaitsForAnothersWorkIsTold) {
  const Lookup bad(3);
  const Lookup good(1);
  std::thread([&] { Must(bad.binding.Run()); }).join();
  Must(good.Download());
  Must(good.binding.Run());
  ExpectInvalid(TestContext().Finish(), kMessage);
  Must(TestContext().Finish());

  // It cannot be known that the second thread waits on the first's behalf, so both are told.
  const Tensors tensors = {{"x", IotaTensor(TestContext(), {2, 3})},
                           {"y", IotaTensor(TestContext(), {2, 3})}};
  const Plan packed = Must(
      Plan::Create(TestContext(), Sextuple(), InfosOf(tensors), {.variant = Variant{"packed"}}));
  const std::vector<Attempt> ways = {[&] { return bad.Download(); },
                                     [&] { return TestContext().Finish(); },
                                     [&] {
                                       Must(good.binding.Run());
                                       return bad.Download();
                                     },
                                     [&] {
                                       Must(packed.Bind(tensors));
                                       return TestContext().Finish();
                                     }};
  for (const Attempt& way : ways) {
    Must(bad.binding.Run());
    std::thread([&] { ExpectInvalid(way(), kMessage); }).join();
    ExpectInvalid(bad.Download(), kMessage);
  }
}

TEST(BadIndex, AThreadThatNeverWaitsHidesNoLaterFault) {
  const Lookup lookup(0);
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 8; ++i) {
      lookup.Pick(i == 0 ? 3 : 0);
      Event done;
      Must(lookup.binding.Run({}, &done));
    }
    std::thread([&] {
      ExpectInvalid(lookup.Download(), kMessage);
      Must(lookup.Download());
    }).join();
  }
  ExpectInvalid(TestContext().Finish(), kMessage);
}

TEST(BadIndex, AnEventAnswersForAllOfWorkThatAnotherThreadsWaitSplit) {
  const Lookup bad(3);
  const Lookup good(1);
  const Lookup elsewhere(1, Must(TestContext().WithNewQueue()));
  Must(bad.binding.Run());
  std::thread([&] { ExpectInvalid(TestContext().Finish(), kMessage); }).join();
  Event done;
  Must(good.binding.Run({}, &done));
  Must(elsewhere.binding.Run({&done, 1}));
  ExpectInvalid(elsewhere.Download(), kMessage);
  for (int i = 0; i < 2; ++i) ExpectInvalid(done.Wait(), kMessage);
  Must(TestContext().Finish());
}

TEST(BadIndex, ItIsNotLeftForTheRunAfterAnAbort) {
  if (TestContext().info().nvidia_compute_capability > 0) GTEST_SKIP() << "no event tells there";
  const Lookup lookup(3);
  {
    int launches = 0;
    const shim::ScopedQuirks scoped_quirks({.aborts = [&] { return launches++ == 1; }});
    for (int i = 0; i < 2; ++i) Must(lookup.binding.Run());
    ExpectError(TestContext().Finish(), absl::StatusCode::kResourceExhausted, "gather");
  }
  lookup.Pick(1);
  Must(lookup.binding.Run());
  Must(lookup.Download());
}

TEST(BadIndex, RunsOnlyLaunchAndOneReadServesAWait) {
  const Lookup first(1);
  const Lookup second(2);
  std::map<std::string, int> calls;
  shim::SetFailurePolicy([&](const char* call) { return ++calls[call] < 0; });
  for (int i = 0; i < 3; ++i) Must(first.binding.Run());
  Must(second.binding.Run());
  EXPECT_THAT(calls, ElementsAre(Pair("clEnqueueNDRangeKernel", 4)));
  Must(TestContext().Finish());
  shim::SetFailurePolicy(nullptr);
  EXPECT_EQ(calls["clEnqueueReadBuffer"], 1);

  const Event gate = ClosedGate(TestContext());
  Event done;
  Must(first.binding.Run({&gate, 1}, &done));
  Open(gate);
  Must(done.Wait());
}

TEST(BadIndex, AProgramThatNeverWaitsThroughTesseraKeepsLittle) {
  const Lookup lookup(3);
  const int64_t references = shim::LiveReferences();
  for (int i = 0; i < 5000; ++i) {
    Event done;
    Must(lookup.binding.Run({}, &done));
    clFinish(TestContext().queue());
  }
  EXPECT_LT(shim::LiveReferences(), references + 20);
  ExpectInvalid(TestContext().Finish(), kMessage);
  Must(TestContext().Finish());
}

TEST(FailingCalls, ReadingFaults) {
  const Lookup lookup(1);
  const FailedCalls calls = InjectEachFault([&]() -> Attempt {
    return [&, context = Must(TestContext().WithNewQueue())] {
      return RunOnce(context, Gather(), lookup.tensors);
    };
  });
  EXPECT_THAT(calls.reported, testing::IsSupersetOf({"clEnqueueMapBuffer", "clEnqueueReadBuffer"}));
  EXPECT_THAT(calls.tolerated, IsEmpty());
}

}  // namespace
}  // namespace tessera
