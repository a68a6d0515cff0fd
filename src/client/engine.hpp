#pragma once

// Joins a session to its socket, its timer and the user's threads.

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "client/session.hpp"
#include "client/tls_link.hpp"

namespace rookery::client {

/// The public functions are for any thread.
class Engine final : public Link::Listener, public std::enable_shared_from_this<Engine> {
 public:
  Engine(ConnectString where, const Options& options, std::shared_ptr<Loop> loop);

  const std::shared_ptr<Loop>& loop() const { return loop_; }
  const Chroot& chroot() const { return chroot_; }
  SharedStatus& shared_status() { return shared_status_; }

  /// Runs `step` on the I/O thread, after the calls submitted so far, and then does what the session needs.
  void post(Function<Session&, Instant> step);
  void submit(std::shared_ptr<Call> call);
  /// Ends `mailbox` when the client closes.
  void end_on_close(const std::shared_ptr<Endable>& mailbox);
  std::shared_ptr<WatchBox> make_watch(std::size_t max_events);
  std::shared_ptr<StreamBox> make_stream(std::string_view path, const StreamOptions& options);
  void close(Callback<Done> callback, Executor executor);

  /// Counts a request against the bounds on what is pending, until `release`. False if there is no room.
  bool reserve(std::size_t bytes);
  void release(std::size_t bytes);

 private:
  struct Closer {
    Callback<Done> callback;
    Executor executor;
  };

  void on_connected() override;
  void on_received(Buffer& input) override;
  void on_writable() override;
  void on_broken(std::string_view problem) override;

  void take_inbox();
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

  std::mutex mutex_;
  std::vector<std::shared_ptr<Call>> inbox_;
  WeakList<Endable> mailboxes_;
  bool has_ended_ = false;

  // Only the I/O thread touches these.
  std::optional<TlsDialler> tls_;
  Session session_;
  HostProvider hosts_;
  Millis attempt_timeout_;
  std::vector<std::shared_ptr<Call>> taken_;
  std::shared_ptr<Link> link_;
  std::size_t unread_bytes_ = 0;  ///< Of the link's input, and already counted.
  Instant dial_at_{};
  Ticket timer_;
  Instant timer_at_ = never;
  std::vector<Closer> closers_;
};

}  // namespace rookery::client
