#pragma once

#include <functional>
#include <list>
#include <memory>
#include <string>

#include "client/session.hpp"
#include "simulation/ensemble.hpp"
#include "simulation/transport.hpp"
#include "simulation/wiretap.hpp"

namespace rookery::test {

/// Runs the shipped client's Session on a simulated socket and clock, as client::Engine runs it on real ones. The
/// Session does the handshake, pings, gives up on a silent member, resumes, and restores its watches and streams.
///
/// This class checks the Session's promise that it never reports `connected` for a session that has expired. A Wiretap
/// checks the members' promises.
class ShippedClient final : private Transport::Client {
 public:
  using OnAnswer = std::function<void(const client::Answer&)>;

  /// Connects to `only_node`, or to any member if that is null, and reconnects for as long as it exists.
  ShippedClient(Ensemble& ensemble, Millis timeout, Node* only_node = nullptr);
  ShippedClient(const ShippedClient&) = delete;
  ShippedClient& operator=(const ShippedClient&) = delete;
  ~ShippedClient();

  static client::Request encode(const Request& request);
  /// Requests that are submitted at one instant leave in one write. `on_answer` must not call this object.
  void submit(client::Request request, OnAnswer on_answer);
  /// Lets the Session return credit to that stream, or close it.
  void review_stream(std::uint64_t id);

  /// Loses its network for `time`, and then connects again. The member does not see the connection close until then.
  void vanish(Duration time);
  /// Nothing more that it sends on the present connection arrives, but it still receives.
  void mute() { is_muted_ = node() != nullptr; }

  const std::string& name() const { return name_; }
  Millis timeout() const { return timeout_; }
  SessionId session() const { return shared_status_.status(clock_).session.id; }
  /// The member that it is connected to. Null while it is not connected, or is muted.
  Node* node() const;
  /// The member that has its connection, even a muted one. Null if the member has closed the connection.
  Node* accepting_node() const {
    return transport_ != nullptr && transport_->is_open() ? &transport_->node() : nullptr;
  }
  /// Counts its attempts to connect.
  std::size_t dials() const { return dials_; }
  Instant last_sent() const { return last_sent_; }
  Wiretap& wiretap() { return wiretap_; }

 private:
  void on_received(std::string_view bytes) override;
  void on_closed() override;
  void on_expiry(SessionId session);

  /// Does all that is due, and sets the alarm for what comes next.
  void step();
  void dial();
  void flush();
  void release_connection();
  void hang_up(Duration unnoticed);
  void set_alarm(Instant time);
  void check_status();

  bool is_down() const { return session_.phase() == client::Session::Phase::down; }
  bool is_clock_stopped() const { return stops_clock_when_down_ && is_down(); }
  /// The time for the Session. It must be read before each call that can change the Session's phase.
  Instant read_clock();

  Ensemble& ensemble_;
  Timeline& timeline_;
  Dice dice_;
  std::string name_;
  Millis timeout_;
  Node* only_node_;

  // The Session is more careful than stock clients. These two make some clients treat the members as stock ones do.

  /// The Session pings after a quarter of its timeout. With an alarm that is a twelfth late, it pings after a third.
  Duration alarm_lateness_;
  /// The Session abandons a session after a timeout without contact. If its clock stops while it has no connection, it
  /// tries to resume the session after any outage, and the member must say whether the session has expired.
  bool stops_clock_when_down_;

  Instant clock_;
  Instant clock_read_at_;  ///< On the timeline, as are all the times below.
  client::SharedStatus shared_status_;
  client::Session session_;
  Wiretap wiretap_;
  Oracle::ExpiryListeners::iterator expiry_listener_;

  std::shared_ptr<Transport> transport_;
  Buffer input_;
  bool is_muted_ = false;
  bool waits_like_stock_client_ = false;  ///< See `release_connection`.
  std::size_t dials_ = 0;
  Instant dial_at_;
  Instant last_sent_;
  /// Shared with the timeline's actions, which hold it weakly and so can tell that this object is gone.
  std::shared_ptr<Instant> alarm_at_ = std::make_shared<Instant>(Instant::max());
};

}  // namespace rookery::test
