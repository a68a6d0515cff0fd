#pragma once

// For your own tests: a real server or ensemble in the test's process, and a proxy that makes faults.
// Link to rookery::testing.

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "rookery/proxy.hpp"

namespace rookery::testing {

/// Keys and values as in zoo.cfg, such as {{"history.maxBytes", "4096"}}.
using Settings = std::map<std::string, std::string>;

/// A Rookery server on a free loopback port. Its data is in a temporary folder, which the destructor deletes. Unless
/// the settings say otherwise, it grants session timeouts from 100 ms, allows TTL nodes and every four-letter word, and
/// accepts any number of connections. Use it from one thread at a time.
class Server {
 public:
  /// Returns once the server is listening. Throws std::runtime_error on a bad setting.
  explicit Server(const Settings& settings = {});
  ~Server();

  std::uint16_t port() const;
  /// The "host:port" that clients should connect to.
  std::string address() const;
  const std::filesystem::path& data_dir() const;

  /// Stops the server and closes every connection, but keeps the data. If the server had failed, this throws its
  /// exception.
  void stop();
  /// Like `stop`, but a leader does not transfer its leadership first. The other members see what they would after
  /// `kill -9`.
  void crash();
  bool is_running() const;
  /// Stops the server if it is running, and starts it on the same port and data. `changes` override the earlier
  /// settings.
  void restart(const Settings& changes = {});

 private:
  class Instance;
  std::unique_ptr<Instance> instance_;
};

/// Servers that form one ensemble, with ids from 1. Use it from one thread at a time.
class Ensemble {
 public:
  /// Returns once every member serves. Throws std::runtime_error on a bad setting.
  explicit Ensemble(int size = 3, const Settings& settings = {});
  ~Ensemble();

  int size() const;
  /// The connect string of all members.
  std::string address() const;
  /// Returns one member, so that a test can connect only to it, or stop, crash or restart it.
  Server& member(int id);

  /// Waits until every running member serves under one leader, and returns the leader's id. Throws std::runtime_error
  /// if that takes longer than `timeout`.
  int wait_for_leader(std::chrono::milliseconds timeout = std::chrono::seconds(30)) const;

 private:
  struct Members;
  std::unique_ptr<Members> members_;
};

}  // namespace rookery::testing
