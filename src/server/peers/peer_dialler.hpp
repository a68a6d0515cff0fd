#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/roster.hpp"
#include "server/peers/peer_channel.hpp"
#include "server/peers/peer_security.hpp"
#include "server/peers/warning_limiter.hpp"

namespace rookery::server {

/// Keeps dialling one listed member while there is no link with it. It makes one attempt at a time, and looks the host
/// up again for each.
class PeerDialler {
 public:
  /// The delay between attempts starts at 2 ms, and doubles up to this.
  static constexpr Millis max_retry_delay{250};

  /// Makes a connection from a socket that has started to connect. The dialler does not own the result, and must be
  /// told through `on_failed` or `on_linked` what becomes of it.
  using Connect = std::function<PeerChannel&(net::Socket)>;

  /// Does not dial until it is told to.
  PeerDialler(net::Loop& loop, const PeerSecurity& security, WarningLimiter& warnings, ServerLine line, Connect connect)
      : loop_(loop), security_(security), warnings_(warnings), line_(std::move(line)), connect_(std::move(connect)) {}
  PeerDialler(const PeerDialler&) = delete;
  /// Closes the attempt that is under way.
  ~PeerDialler() { stop(); }

  const ServerLine& line() const { return line_; }

  void dial();
  /// The attempt has failed, so the dialler tries again after a delay. An empty `reason` is never logged.
  void on_failed(PeerChannel::Ending ending, const std::string& reason);
  /// There is now a link with the member, so the dialler stops. It closes its own attempt, unless that is the link.
  void on_linked(const PeerChannel& link);
  /// The link has ended, so the dialler starts again. After a stable link it starts from the shortest delay.
  void on_unlinked(bool was_stable);

 private:
  void dial_later();
  void stop();

  net::Loop& loop_;
  const PeerSecurity& security_;
  WarningLimiter& warnings_;
  ServerLine line_;
  Connect connect_;

  unsigned failures_ = 0;         ///< Since the last stable link.
  std::size_t next_address_ = 0;  ///< If the host has several addresses, the attempts take them in turn.
  std::optional<net::Timer> retry_;
  std::optional<net::Lookup> lookup_;
  PeerChannel* attempt_ = nullptr;
};

}  // namespace rookery::server
