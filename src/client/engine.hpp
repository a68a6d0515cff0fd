#pragma once

// Connects a Session, which does no I/O, to a socket, a timer and the user's threads.

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "client/session.hpp"
#include "client/tls_link.hpp"

namespace rookery::client {

/// Any thread may call the public functions. The private ones run on the I/O thread.
class Engine final : public Link::Listener, public std::enable_shared_from_this<Engine> {
 public:
  Engine(ConnectString where, const Options& options, std::shared_ptr<Loop> loop);

  const std::shared_ptr<Loop>& loop() const { return loop_; }
  const Chroot& chroot() const { return chroot_; }
  SharedStatus& shared_status() { return shared_status_; }

  /// Runs `step`, which may be empty, on the I/O thread after the calls submitted so far, and then runs `advance`.
  void post(Function<Session&, Instant> step);
  void submit(std::shared_ptr<Call> call);
  /// Ends `mailbox` when the client closes.
  void end_on_close(const std::shared_ptr<Endable>& mailbox);
  std::shared_ptr<WatchBox> make_watch(std::size_t max_events);
  std::shared_ptr<StreamBox> make_stream(std::string_view path, const StreamOptions& options);
  void close(Callback<Done> callback, Executor executor);

  /// Counts a request of this size against `max_pending_requests` and `max_pending_bytes` until `release` is called.
  /// Returns false, and counts nothing, if either limit would be exceeded.
  bool reserve(std::size_t bytes);
  void release(std::size_t bytes);

 private:
  /// A caller of `close` that waits for the session to end.
  struct Closer {
    Callback<Done> callback;
    Executor executor;
  };

  void on_connected() override;
  void on_received(Buffer& input) override;
  void on_writable() override;
  void on_broken(std::string_view problem) override;

  void take_inbox();
  /// Does all that is due after any event: it gives the session the time, reconnects, writes, and sets the timer.
  void advance();
  void reconnect_if_down(Instant now);
  void flush(Instant now);
  void set_timer(Instant time);
  void finish();

  const std::shared_ptr<Loop> loop_;
  const Chroot chroot_;
  const std::size_t max_pending_requests_;
  const std::size_t max_pending_bytes_;
  SharedStatus shared_status_;
  std::atomic<std::size_t> pending_requests_ = 0;
  std::atomic<std::size_t> pending_bytes_ = 0;
  std::atomic<std::uint64_t> last_stream_id_ = 0;

  /// Guards the next three fields.
  std::mutex mutex_;
  std::vector<std::shared_ptr<Call>> inbox_;
  WeakList<Endable> mailboxes_;
  bool has_ended_ = false;

  // Only the I/O thread uses the remaining fields.
  std::optional<TlsDialler> tls_;
  Session session_;
  HostProvider hosts_;
  Millis attempt_timeout_;
  std::vector<std::shared_ptr<Call>> taken_;
  std::shared_ptr<Link> link_;
  /// Bytes left in the link's input, which `bytes_received` has already counted.
  std::size_t unread_bytes_ = 0;
  Instant dial_at_{};
  Ticket timer_;
  Instant timer_at_ = never;
  std::vector<Closer> closers_;
};

}  // namespace rookery::client
