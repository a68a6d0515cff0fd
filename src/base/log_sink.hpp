#pragma once

#include <spdlog/details/null_mutex.h>
#include <spdlog/sinks/base_sink.h>

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace rookery::log {

/// Writes each line at once, as long as stderr can take it. If stderr is a pipe or a socket whose reader has fallen
/// behind, the lines wait in memory and a thread writes them, so that the caller goes on. No line is dropped: the
/// caller does wait once 4 MiB are unwritten, and after an error, since the process may then be about to end.
class StderrSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  /// Waits until every line is written.
  ~StderrSink() override;

 private:
  void sink_it_(const spdlog::details::log_msg& message) override;
  void flush_() override {}
  void write_backlog();

  std::mutex backlog_mutex_;  ///< Guards the formatter and the fields below.
  std::condition_variable has_written_;
  std::string backlog_;
  bool is_writer_running_ = false;
  std::thread writer_;
};

}  // namespace rookery::log
