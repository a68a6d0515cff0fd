#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "simulation/shipped_client.hpp"

namespace rookery::test {

/// A program that uses the shipped client. It makes random requests, sets watches, and reads a stream of the whole
/// tree. It checks what a user is told across all connections and sessions, whereas the Wiretap checks one connection
/// at a time.
class Client {
 public:
  /// It makes a few requests every `think_time`, on average.
  Client(Ensemble& ensemble, Millis timeout, Duration think_time);

  ShippedClient& library() { return library_; }

  /// Returns false if the client is not connected. Otherwise it sends the request, and calls `on_reply` if a member
  /// ever replies to it.
  bool send_if_connected(const Request& request, Timeline::Action on_reply = {});

  /// Whether all its requests are answered, and its stream has reached `zxid`.
  bool has_reached(Zxid zxid) const { return library_.node() != nullptr && pending_ == 0 && stream_position_ >= zxid; }

  bool is_busy = true;  ///< If not, it makes no requests but keeps its session and its stream.
  std::size_t writes_answered = 0;

 private:
  void think();
  void make_random_request();
  void write(const Request& request);
  void read(const std::string& path);
  void open_stream();
  /// Calls `on_reply` with the member's reply, or with null if the connection or the session is lost first.
  void submit(client::Request request, std::function<void(const Message*)> on_reply);

  void on_event(const Outcome<Event>& event);
  void on_batch(const Outcome<Batch>& batch);
  void on_stream_ended(Error reason);

  Timeline& timeline_;
  const Oracle& oracle_;
  Dice dice_;
  Duration think_time_;
  /// How many nodes it reads and writes. Few nodes make writes conflict. Many make a watch wait long for its event,
  /// which can then come when the client has been silent for most of its timeout.
  std::size_t keys_;
  ShippedClient library_;
  ClientView view_;

  std::size_t pending_ = 0;
  std::uint64_t values_made_ = 0;
  std::uint64_t streams_made_ = 0;
  std::vector<std::string> ephemerals_;

  std::shared_ptr<client::Loop> loop_;
  std::shared_ptr<client::WatchBox> watch_;
  std::shared_ptr<client::StreamBox> stream_;  ///< Null if the stream has yet to be opened.
  std::optional<Zxid> stream_position_;
};

}  // namespace rookery::test
