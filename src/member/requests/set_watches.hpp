#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "member/requests/wait.hpp"
#include "member/service.hpp"
#include "member/watch/catch_up.hpp"

namespace rookery::member {

class ClientSession;

/// Answers a client's setWatches requests, with which it restores its watches after a reconnect.
///
/// The events that the client has missed are sent in slices, before the reply. That can take longer than the client
/// would wait in silence, so heartbeats are sent meanwhile.
class SetWatches {
 public:
  /// Starts on a request. A malformed one is answered at once.
  void begin(ClientSession& client, wire::RequestHeader header, std::string_view body, Service& service,
             watch::CatchUp::Permits& permits);
  bool is_running() const { return catch_up_ != nullptr; }
  /// Does one slice of the running request, and returns what the client waits for afterwards.
  Wait run(ClientSession& client, Service& service);
  void send_heartbeat_if_due(ClientSession& client, Service& service);
  void abandon() { catch_up_.reset(); }

  std::size_t held_bytes() const { return catch_up_ ? catch_up_->bytes() : 0; }

 private:
  Zxid zxid_to_show(const Service& service) const;

  std::unique_ptr<watch::CatchUp> catch_up_;
  std::int32_t xid_ = 0;
  std::optional<Instant> first_began_;  ///< When the connection's first setWatches request began.
  Instant heartbeat_due_;
};

}  // namespace rookery::member
