#pragma once

#include <memory>

#include "cli/bench/histogram.hpp"
#include "cli/bench/subtree.hpp"

namespace rookery::bench {

/// The traffic that a run measures. It sends until `stop` is called, and checks every reply.
class Load : public Traffic {
 public:
  /// Opens the connections that `plan` asks for.
  static std::unique_ptr<Load> open(const Plan& plan, Pool& pool, Subtree& subtree);

  virtual void start() = 0;
  /// Called after each poll of the sockets.
  virtual void advance() {}
  /// Whether the load has run out of work before its time is up.
  virtual bool is_finished() const { return false; }
  void stop() { stopped_ = true; }
  /// Whether every expected reply and event has arrived.
  virtual bool is_drained() const = 0;

  Histogram latencies;

 protected:
  bool is_stopped() const { return stopped_; }

 private:
  static std::unique_ptr<Load> open_watches(const Plan& plan, Pool& pool, Subtree& subtree);
  static std::unique_ptr<Load> open_streams(const Plan& plan, Pool& pool, Subtree& subtree);

  bool stopped_ = false;
};

}  // namespace rookery::bench
