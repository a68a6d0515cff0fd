#pragma once

#include <memory>
#include <optional>
#include <string>

#include "server/http/channel.hpp"
#include "server/http/request.hpp"
#include "server/http/response.hpp"

namespace rookery::http {

/// A route's access to the member, on behalf of the current request of one HTTP connection. The channels to the member
/// are kept from one request to the next, as long as the login stays the same.
class Client {
 public:
  Client(Site& shared, Peer other_end, Waiter its_waiter)
      : site(shared), peer(std::move(other_end)), waiter(std::move(its_waiter)) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() { end_pause(); }

  /// Each request must call this before the other functions. Throws HttpError or Exception if the request may not use
  /// the member.
  Coroutine<Done> log_in();

  Channel& reader() { return *reader_; }
  /// The same channel, for opening a stream or setting a watch. It is closed when the request ends, which ends those.
  Channel& reader_to_watch() {
    has_watched_ = true;
    return *reader_;
  }
  bool is_super_user() const { return reader_->is_open() && reader_->is_super_user(); }

  /// Waits until this member has applied every write that was acknowledged before.
  Coroutine<Done> sync();

  template <class Op>
  Coroutine<Outcome<typename Op::Reply>> write(const Op& operation) {
    co_await open_writer();
    co_return co_await writer_->call(operation);
  }

  /// For a Set, a SetAcl or a Remove. If `czxid` is given, the write fails with `bad_version` unless its node has it.
  template <class Op>
  Coroutine<Outcome<typename Op::Reply>> write_if(std::optional<Zxid> czxid, const Op& operation) {
    if (!czxid) co_return co_await write(operation);
    co_await open_writer();
    Coroutine<Outcome<std::vector<PartResult>>> writing = writer_->call_encoded<std::vector<PartResult>>(
        guarded_write({operation.path, *czxid}, encode(operation, client::Chroot())));
    const Outcome<std::vector<PartResult>> results = co_await writing;
    Outcome<typename Op::Reply> outcome{.error = results.error, .zxid = results.zxid};
    if constexpr (std::is_same_v<typename Op::Reply, Stat>) {
      if (results) outcome.payload = results.payload.back().stat;
    }
    co_return outcome;
  }

  /// Waits until one of the reader's watches fires, but not beyond `time`.
  Coroutine<Done> await_event(Instant time);

  /// A long conversion to or from JSON awaits this between its steps. It yields if the connection's time is up. No
  /// Channel::Frame is valid afterwards.
  Coroutine<Done> pause_if_due();
  /// Waits until few requests are in the middle of a conversion. Otherwise a crowd of requests for large nodes would
  /// all hold their data and their JSON at the same time.
  Coroutine<Done> await_turn_to_convert();

  /// Sends the head of a response that has no length. Its body is written to `output`, and ends with the connection.
  void start_streaming(std::string_view type);
  /// Waits until the socket has taken all of `output`.
  Coroutine<Done> drain();

  HttpError http_error_for(Error error) const { return {error, !request.header("Authorization").empty()}; }

  // The functions that the HTTP connection calls.
  void begin_run(Instant now) { run_began_ = now; }
  bool is_time_up() const;
  void end_request();
  /// Closes the writer if it has been idle for long enough, and frees empty buffers.
  void tidy();
  /// When the connection must next resume the request or call `tidy`, even if nothing arrives.
  Instant due() const { return std::min(alarm_, writer_until_); }
  std::size_t held_bytes() const;

  Site& site;
  Peer peer;
  Waiter waiter;
  Request request;
  Buffer output;
  bool is_streaming = false;
  std::size_t gathered_bytes = 0;  ///< The memory that the route holds while it is suspended.

 private:
  Coroutine<Done> open_writer();
  void end_pause();
  /// Makes a multi of a check_czxid and then `write`.
  static client::Request guarded_write(wire::CzxidRequest condition, client::Request write);

  std::string authorization_;
  std::optional<Credentials> login_;
  std::unique_ptr<Channel> reader_;
  std::unique_ptr<Channel> writer_;
  bool has_watched_ = false;
  bool is_paused_ = false;
  Instant run_began_;
  Instant writer_until_ = Instant::max();  ///< When the idle writer is closed. It is `max` while a request uses it.
  Instant alarm_ = Instant::max();         ///< When `await_event` gives up.
};

}  // namespace rookery::http
