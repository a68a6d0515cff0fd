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

/// A Rookery server on a free loopback port, with its data in a scratch folder that goes when it does.
/// Unless told otherwise it grants session timeouts from 100 ms, allows TTL nodes and every four-letter word, and
/// takes any number of connections. Use it from one thread at a time.
class Server {
 public:
  /// Returns once it listens. Throws std::runtime_error on a bad setting.
  explicit Server(const Settings& settings = {});
  ~Server();

  std::uint16_t port() const;
  /// What clients connect to.
  std::string address() const;
  const std::filesystem::path& data_dir() const;

  /// Closes every connection, and keeps the data. Throws what made the server fail, if anything did.
  void stop();
  /// The same, but a leader does not hand over first, so the others see what they would after `kill -9`.
  void crash();
  bool is_running() const;
  /// Stops it if it runs, and starts it on the same port and data, with `changes` on top of the settings so far.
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
  /// To connect to it alone, or to stop, crash and restart it.
  Server& member(int id);

  /// The leader's id, once every running member serves under it. Throws std::runtime_error if that takes too long.
  int wait_for_leader(std::chrono::milliseconds patience = std::chrono::seconds(30)) const;

 private:
  struct Members;
  std::unique_ptr<Members> members_;
};

}  // namespace rookery::testing
