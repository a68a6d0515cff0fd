#include "base/log_sink.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <climits>
#include <string_view>
#include <utility>

namespace rookery::log {
namespace {

constexpr std::size_t max_backlog_bytes = 4 << 20;
constexpr std::chrono::milliseconds time_for_error{50};

enum class Mode { wait_for_room, stop_when_full };

/// Returns the text that is still to be written. If stderr is broken, the text is lost.
std::string_view write_to_stderr(std::string_view text, Mode mode) {
  while (!text.empty()) {
    pollfd room{.fd = STDERR_FILENO, .events = POLLOUT};
    const bool has_room = poll(&room, 1, mode == Mode::wait_for_room ? -1 : 0) > 0;
    if (!has_room && mode == Mode::stop_when_full) return text;
    // A pipe that has any room takes this much without blocking.
    const ssize_t written = ::write(STDERR_FILENO, text.data(), std::min<std::size_t>(text.size(), PIPE_BUF));
    if (written < 0 && errno != EINTR && errno != EAGAIN) break;
    if (written > 0) text.remove_prefix(written);
  }
  return {};
}

}  // namespace

StderrSink::~StderrSink() {
  if (writer_.joinable()) writer_.join();
}

void StderrSink::sink_it_(const spdlog::details::log_msg& message) {
  std::unique_lock lock(backlog_mutex_);
  has_written_.wait(lock, [this] { return backlog_.size() < max_backlog_bytes; });
  spdlog::memory_buf_t line;
  formatter_->format(message, line);
  const std::string_view text(line.data(), line.size());
  backlog_ += is_writer_running_ ? text : write_to_stderr(text, Mode::stop_when_full);
  if (!backlog_.empty() && !is_writer_running_) {
    if (writer_.joinable()) writer_.join();
    writer_ = std::thread([this] { write_backlog(); });
    is_writer_running_ = true;
  }
  // The process may end right after an error. But it may also go on, so the wait for the line has a limit.
  if (message.level >= spdlog::level::err)
    has_written_.wait_for(lock, time_for_error, [this] { return !is_writer_running_; });
}

void StderrSink::write_backlog() {
  std::unique_lock lock(backlog_mutex_);
  while (!backlog_.empty()) {
    const std::string text = std::exchange(backlog_, {});
    has_written_.notify_all();
    lock.unlock();
    write_to_stderr(text, Mode::wait_for_room);
    lock.lock();
  }
  is_writer_running_ = false;
  has_written_.notify_all();
}

}  // namespace rookery::log
