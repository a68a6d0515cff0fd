#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "net/net.hpp"

namespace rookery::net {

/// Event loops beside the core thread's, each with a thread of its own. A set of zero threads has one loop, which is
/// the core thread's. So the code that uses these loops is the same for every number of threads.
///
/// An object that lives on one of the loops may be made before `start`, and destroyed after `stop`, by the core thread.
/// In between, only the loop's own thread may touch it. Use a Mailbox or `post` to reach it.
class Threads {
 public:
  enum class Priority { normal, low };

  /// `name` is what tools such as top show for the threads. It has at most 12 characters, and a number is appended.
  Threads(Loop& core, std::size_t count, std::string name = "io", Priority priority = Priority::normal);
  Threads(const Threads&) = delete;
  ~Threads();

  /// Throws Failure if the system refuses a thread. An exception on a thread ends that thread, and is thrown again by
  /// the core loop.
  void start();
  /// Lets each loop do the jobs that have been posted to it so far, and waits for its thread to end.
  void stop();

  Loop& core() const { return core_; }
  /// There is always at least one loop.
  const std::vector<Loop*>& loops() const { return loops_; }

 private:
  struct Thread;

  Loop& core_;
  std::string name_;
  Priority priority_;
  std::vector<std::unique_ptr<Thread>> threads_;
  std::vector<Loop*> loops_;
};

}  // namespace rookery::net
