#pragma once

#include <memory>
#include <optional>
#include <string>

#include "server/http/channel.hpp"
#include "server/http/request.hpp"
#include "server/http/response.hpp"

namespace rookery::http {

/// What a route acts through: the member, as one HTTP connection's present request may use it. Channels last from one
/// request to the next while the login stays the same.
class Client {
 public:
  Client(Site& shared, Peer other_end, std::function<void()> request_resume)
      : site(shared), peer(std::move(other_end)), waiter(std::move(request_resume)) {}

  /// Must come before all that follows. Throws HttpError or Exception if the request may not use the member.
  Task<Done> log_in();

  Channel& reader() { return *reader_; }
  /// For a stream or a watch, which then ends with the request.
  Channel& reader_to_watch() {
    has_watched_ = true;
    return *reader_;
  }
  bool is_super_user() const { return reader_->is_open() && reader_->is_super_user(); }

  Task<Done> sync();
  template <class Op>
  Task<Outcome<typename Op::Reply>> write(const Op& operation, Zxid made_at = {}) {
    co_await open_writer();
    writer_->expect_made_at(made_at);
    co_return co_await writer_->call(operation);
  }

  /// Waits for one of the reader's watches, but not beyond `time`.
  Task<Done> await_event(Instant time);

  /// Sends the head of an answer whose body follows in `output`, and ends with the connection.
  void start_streaming(std::string_view type);
  /// Waits until the socket has taken all of `output`.
  Task<Done> drain();

  HttpError http_error_for(Error error) const { return {error, !request.header("Authorization").empty()}; }

  // For the connection.
  void end_request();
  void tidy();
  Instant due() const { return std::min(alarm_, writer_until_); }
  std::size_t held_bytes() const;

  Site& site;
  Peer peer;
  Waiter waiter;
  Request request;
  Buffer output;
  bool is_streaming = false;
  std::size_t gathered_bytes = 0;  ///< What the route holds while it sleeps.

 private:
  Task<Done> open_writer();

  std::string authorization_;
  std::optional<Credentials> login_;
  std::unique_ptr<Channel> reader_;
  std::unique_ptr<Channel> writer_;
  bool has_watched_ = false;
  Instant writer_until_ = Instant::max();
  Instant alarm_ = Instant::max();
};

}  // namespace rookery::http
