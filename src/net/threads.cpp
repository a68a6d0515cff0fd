#include "net/threads.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <thread>
#include <tuple>

#include "base/check.hpp"

namespace rookery::net {
namespace {

/// A thread that is this much nicer gets a quarter of a processor that it shares with one busy thread. So it gives way
/// to that thread, and is still never starved.
constexpr int low_priority_niceness = 5;

}  // namespace

struct Threads::Thread {
  void run(Loop& core, const std::string& name, Priority priority) {
    pthread_setname_np(pthread_self(), name.c_str());
    if (priority == Priority::low) std::ignore = nice(low_priority_niceness);  // On Linux this is for one thread.
    try {
      const auto keeps_running = make_work_guard(loop);
      loop.run();
    } catch (...) {
      net::post(core, [failure = std::current_exception()] { std::rethrow_exception(failure); });
    }
  }

  Loop loop{1};
  std::thread thread;
};

Threads::Threads(Loop& core, std::size_t count, std::string name, Priority priority)
    : core_(core), name_(std::move(name)), priority_(priority) {
  while (loops_.size() < count) loops_.push_back(&threads_.emplace_back(std::make_unique<Thread>())->loop);
  if (loops_.empty()) loops_.push_back(&core);
}

Threads::~Threads() { stop(); }

void Threads::start() {
  for (std::size_t index = 0; index < threads_.size(); ++index) {
    Thread& next = *threads_[index];
    const std::string name = fmt::format("{}-{}", name_, index + 1);
    try {
      next.thread = std::thread([this, &next, name] { next.run(core_, name, priority_); });
    } catch (const std::system_error& failure) {
      throw Failure(fmt::format("cannot start the thread {}: {}; lower ioThreads, or raise the limit on processes",
                                name, failure.code().message()));
    }
  }
}

void Threads::stop() {
  for (const std::unique_ptr<Thread>& next : threads_) {
    if (next->thread.joinable()) net::post(next->loop, [&loop = next->loop] { loop.stop(); });
  }
  for (const std::unique_ptr<Thread>& next : threads_) {
    if (next->thread.joinable()) next->thread.join();
  }
}

}  // namespace rookery::net
