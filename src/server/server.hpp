#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "server/config/config.hpp"

namespace rocksdb {
class Env;
}

namespace rookery::server {

/// The client port takes connections in every phase but `loading` and `stopping`.
enum class Phase : std::uint8_t { loading, without_quorum, stepped_aside, serving, stopping };

/// One running member: its store, its listener and its core loop.
class Server {
 public:
  /// Opens the store and binds the client port, or throws Failure. Tests may pass a faulty `env`.
  explicit Server(config::Config config, rocksdb::Env* env = nullptr);
  ~Server();

  std::uint16_t client_port() const;

  /// Makes SIGTERM and SIGINT call `stop`.
  void stop_on_signals();

  /// Has `run` call `observer` with each phase after `loading`.
  void on_phase(std::function<void(Phase)> observer);

  /// Serves on the calling thread until `stop`. Throws Failure if the disk fails.
  void run();

  /// Makes `run` return. A leader first transfers its leadership. Any thread may call this, even before `run`.
  void stop();
  /// Makes `run` return without a transfer of leadership, so that the other members see a crash.
  void halt();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace rookery::server
