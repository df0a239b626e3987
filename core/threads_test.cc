#include "core/threads.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <latch>
#include <new>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tessera {
namespace {

// While it lives no thread can start, as each would need an impossibly large stack.
class NoNewThreads {
 public:
  NoNewThreads() {
    EXPECT_EQ(pthread_getattr_default_np(&usual_), 0);
    pthread_attr_t impossible;
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, size_t{1} << 62);
    EXPECT_EQ(pthread_setattr_default_np(&impossible), 0);
    pthread_attr_destroy(&impossible);
  }
  NoNewThreads(const NoNewThreads&) = delete;
  NoNewThreads& operator=(const NoNewThreads&) = delete;
  ~NoNewThreads() {
    pthread_setattr_default_np(&usual_);
    pthread_attr_destroy(&usual_);
  }

 private:
  pthread_attr_t usual_;
};

TEST(ParallelMap, KeepsTheOrderOfTheIndices) {
  const auto square = [](size_t i) { return i * i; };
  EXPECT_THAT(ParallelMap(5, square), testing::ElementsAre(0, 1, 4, 9, 16));
  EXPECT_THAT(ParallelMap(0, square), testing::IsEmpty());
}

TEST(ParallelMap, NeedsNoOtherThread) {
  const NoNewThreads limit;
  EXPECT_THAT(ParallelMap(3, [](size_t i) { return i; }), testing::ElementsAre(0, 1, 2));
}

TEST(ParallelFor, VisitsEachIndexOnce) {
  for (const size_t threads : {0, 1, 4}) {
    std::vector<int> visits(1000);
    ParallelFor(visits.size(), threads, [&](size_t i, size_t /*thread*/) { ++visits[i]; });
    EXPECT_THAT(visits, testing::Each(1)) << threads << " threads";
  }
}

TEST(ParallelFor, NumbersItsThreadsFromTheCallers) {
  std::vector<std::thread::id> ids(3);
  std::latch all_running(3);
  ParallelFor(3, 8, [&](size_t /*index*/, size_t thread) {
    ids.at(thread) = std::this_thread::get_id();
    all_running.arrive_and_wait();
  });
  EXPECT_EQ(ids[0], std::this_thread::get_id());
  EXPECT_THAT(ids, testing::Each(testing::Ne(std::thread::id())));
}

TEST(ParallelFor, HandsAnyThreadsExceptionToTheCaller) {
  for (const size_t thrower : {0, 1}) {
    std::latch both_running(2);
    const auto work = [&](size_t /*index*/, size_t thread) {
      both_running.arrive_and_wait();
      if (thread == thrower) throw std::bad_alloc();
    };
    EXPECT_THROW(ParallelFor(2, 2, work), std::bad_alloc);
  }
}

// The caller's thread would never run out of indices by itself.
TEST(ParallelFor, StopsAfterAnException) {
  const auto work = [](size_t /*index*/, size_t thread) {
    if (thread == 1) throw std::bad_alloc();
  };
  EXPECT_THROW(ParallelFor(size_t{1} << 62, 2, work), std::bad_alloc);
}

TEST(ThreadPool, TellsWhenItsTasksHaveEnded) {
  std::latch go(1);
  std::atomic<int> ended = 0;
  ThreadPool pool(2, [&](size_t /*thread*/) {
    go.wait();
    ++ended;
  });
  EXPECT_FALSE(pool.WaitFor(std::chrono::milliseconds(1)));
  go.count_down();
  EXPECT_TRUE(pool.WaitFor(std::chrono::hours(1)));
  EXPECT_EQ(ended, 2);
}

TEST(ThreadPool, SaysWhyNoThreadStarted) {
  const NoNewThreads limit;
  ThreadPool pool(2, [](size_t /*thread*/) { ADD_FAILURE(); });
  EXPECT_EQ(pool.size(), 0U);
  EXPECT_NE(pool.start_error(), "");
  EXPECT_TRUE(pool.WaitFor(std::chrono::milliseconds(0)));
}

}  // namespace
}  // namespace tessera
