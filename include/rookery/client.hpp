#pragma once

// The client, with blocking calls and plain callbacks. It needs no Asio; async.hpp adds completion tokens.

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rookery/operations.hpp"
#include "rookery/status.hpp"

namespace rookery {

/// A session with Rookery or ZooKeeper. An I/O thread keeps the session alive, reconnects, and by default starts a new
/// session after an expiry.
///
/// Ownership: copies are cheap, and share the session. Destroying the last copy closes the session, and waits for the
/// callbacks that are queued on the callback thread.
///
/// Threads: any thread may call any function, even from inside a callback. The exception is a callback that runs on the
/// I/O thread (see `run_inline`), where a blocking call throws std::logic_error.
///
/// Order: requests are pipelined. They take effect, and are answered, in the order of the calls. A request that is made
/// while there is no connection waits for the next connection.
///
/// Failure: a request reports its error in an Outcome, and does not throw. If it ends without a reply:
/// - A write that was sent fails with `outcome_unknown`, whatever the cause. It is never sent again.
/// - Any other request had no effect, and fails with the cause: `connection_loss`, `session_expired`,
///   `operation_timeout`, `cancelled` or `closed`.
class Client {
 public:
  /// Starts to connect, and returns at once. `connect_string` is "host[:port],host[:port]...[/chroot]". Throws
  /// std::invalid_argument if the connect string or an option is invalid.
  explicit Client(std::string_view connect_string, Options options = {});

  /// Returns a copy whose requests use this timeout in place of `Options::request_timeout`.
  Client with_timeout(Millis timeout) const;

  /// Returns a copy whose requests run only in the session with this generation. In any other session they fail with
  /// `session_expired`.
  Client in_session(Generation generation) const;
  /// The generation that `in_session` tied this copy to, or zero if it is not tied.
  Generation only_session() const { return generation_; }

  /// Returns a copy that does not keep the session open, for background work. After all owning copies are destroyed,
  /// its requests fail with `closed`.
  Client unowned() const;

  // The session.

  /// Returns the status without asking a server. It checks the clock, so it never reports `connected` once the session
  /// could have expired.
  Status status() const;
  /// Returns a feed that delivers the current status, and then each change of state.
  StatusFeed watch_status() const;
  /// Waits until the state is `connected`. Fails with `operation_timeout` or `closed`.
  Outcome<Status> wait_until_connected(Millis timeout = forever) const;
  Traffic traffic() const;

  /// Closes the session for every copy, after the requests made so far. An error means that the server did not confirm
  /// the close, so the ephemeral nodes may stay until the session expires.
  Outcome<Done> close() const;
  void submit_close(Callback<Done> callback, Executor executor = {}) const;

  // Any operation.

  /// Starts `operation`, and returns at once. `callback` is called exactly once, on `executor`. The operation is
  /// encoded before this returns, so it need not outlive the call.
  template <Operation Op>
  Ticket submit(const Op& operation, Callback<typename Op::Reply> callback, Executor executor = {}) const;

  /// Runs `operation`, and blocks until it has finished.
  template <Operation Op>
  Outcome<typename Op::Reply> call(const Op& operation) const {
    return block_on<typename Op::Reply>(
        [&](auto callback, Executor executor) { submit(operation, std::move(callback), std::move(executor)); });
  }

  /// Returns a Watch that is not yet set on any node. It holds up to `max_events` unread events.
  Watch make_watch(std::size_t max_events = default_watch_queue) const;

  /// Runs `task` on the callback thread, after the callbacks that are already queued there.
  void post(Task task) const;

  /// Calls `callback` after `delay`, or sooner with `cancelled` or `closed`.
  Ticket schedule(Millis delay, Callback<Done> callback, Executor executor = {}) const;

  // Blocking shorthands for the common operations, which operations.hpp describes.

  Outcome<Created> create(std::string path, std::string data = {}, CreateMode mode = CreateMode::persistent,
                          std::optional<Acl> acl = {}, Millis ttl = {}) const;
  Outcome<Done> remove(std::string path, std::int32_t version = any_version) const;
  Outcome<Stat> set(std::string path, std::string data, std::int32_t version = any_version) const;
  Outcome<Node> get(std::string path, WatchRef watch = {}) const;
  Outcome<std::optional<Stat>> exists(std::string path, WatchRef watch = {}) const;
  Outcome<Children> get_children(std::string path, WatchRef watch = {}) const;
  Outcome<NodeAcl> get_acl(std::string path) const;
  Outcome<Stat> set_acl(std::string path, Acl acl, std::int32_t aversion = any_version) const;
  Outcome<Done> sync(std::string path = "/") const;
  Outcome<std::vector<PartResult>> multi(std::vector<op::Multi::Part> parts) const;
  Outcome<std::vector<PartResult>> multi_read(std::vector<op::MultiRead::Part> parts) const;
  Outcome<Done> add_watch(std::string path, WatchMode mode, WatchRef watch) const;
  Outcome<Done> add_auth(std::string scheme, std::string secret) const;
  Outcome<Stream> open_stream(std::string path, StreamOptions options = {}) const;
  Outcome<Page> list_page(std::string path, std::string after = {}, PageOptions options = {}) const;
  Outcome<std::string> watch_predecessor(std::string path, std::string contains, WatchRef watch) const;

 private:
  struct Owner;

  std::shared_ptr<Owner> owner_;
  Millis timeout_;
  Generation generation_ = 0;  ///< Zero allows every session.
};

}  // namespace rookery
