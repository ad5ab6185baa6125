#include "mocks/engine/clock.h"

#include <gmock/gmock.h>

#include <future>
#include <thread>

namespace oipcheck::mocks {
namespace {

using namespace std::chrono_literals;

TEST(SimulatedClock, JumpsToTheDeadlineOfALoneWaiter) {
  SimulatedClock clock;
  const auto waiter = clock.make_waiter("a");
  waiter->wait(1h);
  EXPECT_EQ(clock.now(), 1h);
  waiter->wait(1min);
  EXPECT_EQ(clock.now(), 1h) << "it never goes back";
}

TEST(SimulatedClock, AWakeThatComesFirstEndsTheWaitWithoutAJump) {
  SimulatedClock clock;
  const auto waiter = clock.make_waiter("a");
  waiter->wake();
  waiter->wait(1h);
  EXPECT_EQ(clock.now(), 0s);
}

TEST(SimulatedClock, WakesOneWaiterAtATimeByDeadlineAndThenByName) {
  SimulatedClock clock;
  // Only one thread is awake at a time, so this needs no lock.
  std::vector<std::pair<std::string, Instant>> woken;
  std::vector<std::future<void>> threads;
  auto starting = clock.begin_activity();
  for (const auto& [name, deadline] : {std::pair("c", 2s), std::pair("d", 1s), std::pair("b", 2s)}) {
    std::unique_ptr<Waiter> waiter = clock.make_waiter(name);
    waiter->wake();
    auto work = [&, name = name, deadline = deadline, waiter = std::move(waiter)]() mutable {
      waiter->wait(std::nullopt);
      waiter->wait(deadline);
      woken.emplace_back(name, clock.now());
      waiter.reset();
    };
    threads.push_back(std::async(std::launch::async, std::move(work)));
  }
  EXPECT_EQ(clock.now(), 0s);
  starting.reset();
  threads.clear();
  EXPECT_THAT(woken,
              testing::ElementsAre(testing::Pair("d", 1s), testing::Pair("b", 2s), testing::Pair("c", 2s)));
}

TEST(SystemClock, AWakeEndsALongWait) {
  SystemClock clock;
  const auto waiter = clock.make_waiter("a");
  const std::jthread waking([&] { waiter->wake(); });
  waiter->wait(1h);
  EXPECT_LT(clock.now(), 1h);
}

}  // namespace
}  // namespace oipcheck::mocks
