#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>

namespace rookery::test {

/// Apache ZooKeeper on a free port with scratch data. It grants session timeouts from 100 ms, and ticks every 50.
class ZooKeeper {
 public:
  /// Runs `script`, which is tools/zookeeper/server, and returns once the server answers.
  explicit ZooKeeper(const std::string& script);
  ZooKeeper(const ZooKeeper&) = delete;
  ~ZooKeeper();

  const std::string& address() const { return address_; }

 private:
  std::filesystem::path folder_;
  std::string address_;
  pid_t process_ = 0;
};

}  // namespace rookery::test
