// Measures gets and sets a second through one pipelined session, with Rookery's client and with ZooKeeper's
// multithreaded C client.
//
//   client_bench HOST:PORT [IN_FLIGHT] [SECONDS]
//
// Both run the same loop: each completion, on the client's callback thread, makes the next request.

#include <fmt/core.h>
#include <zookeeper/zookeeper.h>

#include <atomic>
#include <chrono>
#include <latch>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "rookery/client.hpp"

namespace {

using Seconds = std::chrono::duration<double>;

constexpr int node_count = 1'000;
const std::string value(100, 'v');

enum class Kind { get, set };

/// One timed run. A driver's `request` makes one request, whose completion calls `completed`.
class Run {
 public:
  Run(Kind run_kind, const std::vector<std::string>& paths, int in_flight)
      : kind(run_kind), paths_(paths), in_flight_(in_flight), drained_(in_flight) {}

  const Kind kind;

  const std::string& next_path() { return paths_[started_++ % paths_.size()]; }

  /// Counts a completed request, and returns whether to make another.
  bool completed(bool succeeded) {
    ++(succeeded ? succeeded_ : failed_);
    if (!stopping_) return true;
    drained_.count_down();
    return false;
  }

  template <class Driver>
  double per_second(Driver& driver, Seconds duration) {
    const auto start = std::chrono::steady_clock::now();
    for (int request = 0; request < in_flight_; ++request) driver.request(*this);
    std::this_thread::sleep_for(duration);
    stopping_ = true;
    drained_.wait();
    if (failed_ > 0) throw std::runtime_error(fmt::format("{} requests failed", failed_));
    return static_cast<double>(succeeded_) / Seconds(std::chrono::steady_clock::now() - start).count();
  }

 private:
  const std::vector<std::string>& paths_;
  const int in_flight_;
  std::atomic<std::size_t> started_ = 0;
  std::size_t succeeded_ = 0;
  std::size_t failed_ = 0;
  std::atomic<bool> stopping_ = false;
  std::latch drained_;
};

struct RookeryDriver {
  void request(Run& run) {
    const auto next = [this, &run](const auto& outcome) {
      if (run.completed(static_cast<bool>(outcome))) request(run);
    };
    if (run.kind == Kind::get) {
      client.submit(rookery::op::Get(run.next_path()), next);
    } else {
      client.submit(rookery::op::Set(run.next_path(), value), next);
    }
  }

  rookery::Client client;
};

class CClientDriver {
 public:
  explicit CClientDriver(const std::string& server) {
    zoo_set_debug_level(ZOO_LOG_LEVEL_ERROR);
    handle_ = zookeeper_init(server.c_str(), nullptr, 10'000, nullptr, nullptr, 0);
    ::Stat stat{};
    if (handle_ == nullptr || zoo_exists(handle_, "/", 0, &stat) != ZOK) {
      throw std::runtime_error("ZooKeeper's C client cannot connect");
    }
    // By default the C client resolves its servers' names on every turn of its loop, which would slow it unfairly.
    zoo_set_servers_resolution_delay(handle_, -1);
  }
  CClientDriver(const CClientDriver&) = delete;
  ~CClientDriver() { zookeeper_close(handle_); }

  void request(Run& run) {
    run_ = &run;
    const char* path = run.next_path().c_str();
    const int error = run.kind == Kind::get
                          ? zoo_aget(handle_, path, 0, on_data, this)
                          : zoo_aset(handle_, path, value.data(), static_cast<int>(value.size()), -1, on_stat, this);
    if (error != ZOK) throw std::runtime_error(zerror(error));
  }

 private:
  static void on_stat(int error, const ::Stat* /*stat*/, const void* context) {
    auto& self = *static_cast<CClientDriver*>(const_cast<void*>(context));
    Run& run = *self.run_;
    if (run.completed(error == ZOK)) self.request(run);
  }
  static void on_data(int error, const char* /*data*/, int /*size*/, const ::Stat* stat, const void* context) {
    on_stat(error, stat, context);
  }

  zhandle_t* handle_ = nullptr;
  std::atomic<Run*> run_ = nullptr;
};

void compare(const std::string& server, int in_flight, Seconds duration) {
  RookeryDriver ours{rookery::Client(server)};
  std::vector<std::string> paths;
  paths.reserve(node_count);
  for (int node = 0; node < node_count; ++node) {
    paths.push_back(ours.client.create("/client-bench-", value, rookery::CreateMode::ephemeral_sequential)->path);
  }
  CClientDriver theirs(server);

  fmt::print("{:<4}{:>14}{:>14}{:>8}\n", "", "Rookery", "ZooKeeper C", "ratio");
  for (const Kind kind : {Kind::get, Kind::set}) {
    const double our_rate = Run(kind, paths, in_flight).per_second(ours, duration);
    const double their_rate = Run(kind, paths, in_flight).per_second(theirs, duration);
    fmt::print("{:<4}{:>14.0f}{:>14.0f}{:>8.1f}\n", kind == Kind::get ? "get" : "set", our_rate, their_rate,
               our_rate / their_rate);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const int in_flight = argc > 2 ? std::atoi(argv[2]) : 1'024;
  const Seconds duration(argc > 3 ? std::atof(argv[3]) : 2);
  if (argc < 2 || argc > 4 || in_flight <= 0 || duration <= Seconds(0)) {
    fmt::print(stderr, "usage: client_bench HOST:PORT [IN_FLIGHT] [SECONDS]\n");
    return 2;
  }
  compare(argv[1], in_flight, duration);
} catch (const std::exception& error) {
  fmt::print(stderr, "client_bench: {}\n", error.what());
  return 1;
}
