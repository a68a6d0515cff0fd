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

/// A session with Rookery or ZooKeeper, kept alive by an I/O thread of its own, and replaced when it expires.
/// Copies are cheap and share it; destroying the last one closes it and waits for the callbacks that are due on the
/// callback thread. Every function is safe from any thread, and from inside a callback.
///
/// Requests are pipelined, and take effect and are answered in the order of the calls. One that is made while there
/// is no connection waits for the next. When a request ends without a reply:
/// - a write that was sent gives `outcome_unknown`, whatever the cause, and is never sent again;
/// - anything else had no effect, and gives the cause: `connection_loss`, `session_expired`, `operation_timeout`,
///   `cancelled` or `closed`.
class Client {
 public:
  /// Starts to connect, and returns at once. `connect_string` is "host[:port],host[:port]...[/chroot]".
  /// Throws std::invalid_argument if it or an option makes no sense.
  explicit Client(std::string_view connect_string, Options options = {});

  /// A copy whose requests have this timeout in place of `Options::request_timeout`.
  Client with_timeout(Millis timeout) const;

  /// A copy whose requests run in that session or not at all: in any other they give `session_expired`.
  Client in_session(Generation generation) const;
  /// The session that `in_session` tied this copy to, or zero.
  Generation only_session() const { return generation_; }

  /// A copy that does not keep the session open, for work in the background. Once the others are gone it gives
  /// `closed`.
  Client unowned() const;

  // The session.

  /// Looks at the clock too, so it never says `connected` once the session could have expired.
  Status status() const;
  StatusFeed watch_status() const;
  /// Waits until the state is `connected`. Gives `operation_timeout` or `closed` otherwise.
  Outcome<Status> wait_until_connected(Millis timeout = forever) const;
  Traffic traffic() const;

  /// Ends the session after the requests made so far, for every copy. An error says that the server did not confirm
  /// it, so that the ephemeral nodes may stay until the session expires.
  Outcome<Done> close() const;
  void submit_close(Callback<Done> callback, Executor executor = {}) const;

  // Any operation.

  /// Calls `callback` exactly once, on `executor`.
  template <Operation Op>
  Ticket submit(const Op& operation, Callback<typename Op::Reply> callback, Executor executor = {}) const;

  template <Operation Op>
  Outcome<typename Op::Reply> call(const Op& operation) const {
    return block_on<typename Op::Reply>(
        [&](auto callback, Executor executor) { submit(operation, std::move(callback), std::move(executor)); });
  }

  /// A watch that is not yet set on anything, and holds up to `max_events` unread events.
  Watch make_watch(std::size_t max_events = default_watch_queue) const;

  /// Runs `task` on the callback thread, behind the callbacks that are already due.
  void post(Task task) const;

  /// Calls `callback` after `delay`, or sooner with `cancelled` or `closed`.
  Ticket schedule(Millis delay, Callback<Done> callback, Executor executor = {}) const;

  // The operations by name; operations.hpp describes them.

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
  Generation generation_ = 0;  ///< Zero is any.
};

}  // namespace rookery
