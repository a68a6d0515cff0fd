#include "net/mailbox.hpp"

#include <gtest/gtest.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <numeric>
#include <stdexcept>

#include "net/threads.hpp"

namespace rookery::net {
namespace {

/// The parameter is the number of threads.
class Mail : public ::testing::TestWithParam<std::size_t> {
 protected:
  Loop core{1};
  boost::asio::executor_work_guard<Loop::executor_type> keeps_running = make_work_guard(core);
  Threads threads{core, GetParam()};
  Loop& other = *threads.loops().back();
};

INSTANTIATE_TEST_SUITE_P(Threads, Mail, ::testing::Values(0, 2));

TEST_P(Mail, MessagesComeBackOnceEachAndInOrder) {
  constexpr int count = 20'000;
  int sent = 0;
  std::vector<int> returned;
  std::function<void()> send_more;
  Mailbox<int> back(other, core, [&](int number) {
    returned.push_back(number);
    number == count - 1 ? core.stop() : send_more();
  });
  Mailbox<int> out(core, other, [&](int number) { back.send(number); });
  send_more = [&] {
    for (int more = 0; more < 2 && sent < count; ++more) out.send(sent++);
  };

  send_more();
  threads.start();
  core.run();
  threads.stop();
  std::vector<int> expected(count);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(returned, expected);
}

TEST_P(Mail, ALongBatchLetsOtherWorkInBetween) {
  constexpr int count = 100;
  int delivered = 0;
  int delivered_before_other_work = 0;
  Mailbox<int> box(other, core, [&](int number) {
    if (number == 0) net::post(core, [&] { delivered_before_other_work = delivered; });
    const Instant end = current_time() + std::chrono::microseconds(100);
    while (current_time() < end) {
    }
    if (++delivered == count) core.stop();
  });
  for (int number = 0; number < count; ++number) box.send(number);

  threads.start();
  core.run();
  threads.stop();
  EXPECT_GT(delivered_before_other_work, 0);
  EXPECT_LT(delivered_before_other_work, count / 2);
}

TEST_P(Mail, AFailureOnAnyLoopIsThrownByTheCoreLoop) {
  threads.start();
  net::post(other, [] { throw std::length_error("failed"); });
  EXPECT_THROW(core.run(), std::length_error);
}

}  // namespace
}  // namespace rookery::net
