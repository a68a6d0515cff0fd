#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "simulation/ensemble.hpp"

namespace rookery::test {

/// Keeps a session as stock clients do, makes random requests, and holds all that it is told against the oracle.
class Client {
 public:
  Client(Ensemble& ensemble, unsigned number, Millis timeout, Duration think_time);

  /// Must be called whenever a member may have sent it something.
  void take_input();
  /// Must be told of every expiry.
  void on_expiry(SessionId session);

  /// Sends nothing more on its connection, and does not close it. It dials again after `time`.
  void vanish(Duration time);
  /// Nothing more that it sends on this connection arrives, while it goes on hearing from its member.
  void mute() { is_muted_ = is_attached_; }
  /// Sends a request about the members if it is connected, and calls `on_reply` if that is ever answered.
  bool administer(const Request& request, Timeline::Action on_reply = {});

  /// Null unless it is attached, and heard.
  Node* node() { return wire_ != nullptr && is_attached_ && !is_muted_ ? node_ : nullptr; }
  SessionId session() const { return session_; }
  Millis timeout() const { return timeout_; }
  std::uint64_t connection() const { return connection_; }
  Instant last_sent() const { return last_sent_; }
  /// All that it has sent is answered, and its stream has reached `zxid`.
  bool has_reached(Zxid zxid) const { return is_attached_ && pending_.empty() && stream_position_ >= zxid; }

  bool is_busy = true;  ///< Otherwise it only pings.
  std::size_t writes_answered = 0;
  Duration longest_wait{};  ///< For a reply.

 private:
  struct Pending {
    std::int32_t xid = 0;
    wire::OpCode op{};
    Instant sent;
    const Oracle::Write* write = nullptr;
    std::string path;
    bool watches = false;
    Zxid floor{};  ///< It must show at least this.
    Timeline::Action on_reply;
  };

  // In client.cpp: the session and the requests.
  void tick();
  void dial();
  void on_greeted();
  void hang_up(Duration unnoticed);
  void act();
  Pending& post(const Request& request);
  void write(const Request& request);
  void read(const std::string& path, Zxid floor = {});
  void open_stream();
  std::string token() { return fmt::format("c{}.{}", number_, ++tokens_); }

  // In client_checks.cpp.
  void take_reply(const Message& reply);
  void take_event(const Message& event);
  void take_batch(const Message& batch);
  void take_compacted();
  void check_read(const Pending& read, const Message& reply);

  Ensemble& ensemble_;
  Timeline& timeline_;
  Oracle& oracle_;
  Dice dice_;
  unsigned number_;
  Millis timeout_;
  Duration think_time_;
  std::uint64_t tokens_ = 0;

  SessionId session_{};
  std::string password_;
  Zxid last_zxid_{};
  bool has_expired_ = false;
  std::vector<std::string> ephemerals_;
  std::map<std::string, Zxid> watches_;  ///< By path, the zxid of the read that set each.
  std::optional<Zxid> stream_position_;

  std::shared_ptr<WireClient> wire_;  ///< The member may learn only much later that we have let go of it.
  Node* node_ = nullptr;
  std::uint64_t connection_;
  bool is_attached_ = false;
  bool is_muted_ = false;
  std::deque<Pending> pending_;
  Instant dialled_;
  Instant away_until_;
  Instant last_sent_;
  Instant last_heard_;  ///< Stock clients count an event as contact, just as they do a reply.
};

}  // namespace rookery::test
