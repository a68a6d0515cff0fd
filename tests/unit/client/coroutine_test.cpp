// The coroutine type that the recipes and the HTTP routes share.

#include "rookery/detail/coroutine.hpp"

#include <gtest/gtest.h>

#include <memory>
#include <stdexcept>
#include <thread>

namespace rookery::detail {
namespace {

/// Suspends a coroutine, and leaves its handle in `*parked` for the test to resume.
struct Park : std::suspend_always {
  void await_suspend(std::coroutine_handle<> handle) const { *parked = handle; }

  std::coroutine_handle<>* parked;
};

Coroutine<int> one() { co_return 1; }

Coroutine<int> count_to(int end) {
  int count = 0;
  while (count < end) {
    const int step = co_await one();
    count += step;
  }
  co_return count;
}

Coroutine<int> read_later(std::coroutine_handle<>& parked, std::shared_ptr<int> value) {
  const Park park{{}, &parked};
  co_await park;
  if (!value) throw std::runtime_error("there is no value");
  co_return *value;
}

Coroutine<int> twice(Coroutine<int> inner) {
  const int value = co_await inner;
  co_return 2 * value;
}

TEST(Coroutine, FinishesInsideItsCallIfNothingSuspendsAndDoesNotGrowTheStack) {
  Coroutine<int> counted = count_to(500'000);
  ASSERT_TRUE(counted.await_ready());
  EXPECT_EQ(counted.await_resume(), 500'000);
}

TEST(Coroutine, PassesAnExceptionToItsCaller) {
  std::coroutine_handle<> parked;
  Coroutine<int> outer = twice(read_later(parked, nullptr));
  EXPECT_FALSE(outer.await_ready());
  parked.resume();
  ASSERT_TRUE(outer.await_ready());
  EXPECT_THROW(outer.await_resume(), std::runtime_error);
}

TEST(Coroutine, DestroyingItDestroysWhatItAwaits) {
  std::coroutine_handle<> parked;
  const auto value = std::make_shared<int>(1);
  {
    const Coroutine<int> outer = twice(read_later(parked, value));
    EXPECT_EQ(value.use_count(), 2);
  }
  EXPECT_EQ(value.use_count(), 1);
}

TEST(Coroutine, MayFinishOnOneThreadWhileAnotherStartsToAwaitIt) {
  for (int round = 0; round < 200; ++round) {
    std::coroutine_handle<> parked;
    Coroutine<int> inner = read_later(parked, std::make_shared<int>(round));
    std::thread resumer([parked] { parked.resume(); });
    Coroutine<int> outer = twice(std::move(inner));
    resumer.join();
    ASSERT_TRUE(outer.await_ready());
    EXPECT_EQ(outer.await_resume(), 2 * round);
  }
}

}  // namespace
}  // namespace rookery::detail
