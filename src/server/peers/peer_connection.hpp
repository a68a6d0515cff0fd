#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/roster.hpp"
#include "server/peers/peer_channel.hpp"
#include "server/peers/peer_security.hpp"

namespace rookery::server {

/// One connection with another member: first the handshake of peer.proto, and then, if both ends agree, the link that
/// carries their messages.
///
/// Two members often dial each other at the same moment, and must keep the same one of the two connections. So after
/// the hellos, the member with the higher id gives its verdict first, and may agree to several connections. The member
/// with the lower id decides: it agrees to only one, which becomes the link whichever end dialled it.
class PeerConnection final : public PeerChannel {
 public:
  /// Timeouts are counted in calls of `on_tick`, and not on the clock. So if this process stalls, it does not blame the
  /// other end for the silence.
  static constexpr Millis tick_interval{100};
  /// An attempt to connect is abandoned after this long.
  static constexpr Millis connect_timeout{1'500};

  /// What a member says about itself in its hello.
  struct Identity {
    MemberId id = 0;
    std::uint64_t disk = 0;
    std::uint64_t process = 0;
    std::string host;
  };

  /// What a connection needs to know about this member and its other links, and where it reports its events.
  class Owner {
   public:
    virtual Identity identity() const = 0;
    /// The server line by which that member is dialled, or null if it is not listed.
    virtual const ServerLine* listed_line(MemberId id) const = 0;
    /// The present link with that member, or null.
    virtual PeerConnection* link_to(MemberId id) const = 0;
    virtual bool has_room_for_link() const = 0;

    virtual void on_linked(PeerConnection& link) = 0;
    virtual void on_message(MemberId from, std::string_view envelope, std::string attachment) = 0;
    /// `was_stable` means that the link lasted for at least a second.
    virtual void on_unlinked(MemberId id, bool was_stable, const std::string& reason) = 0;
    /// A connection that this member dialled has ended before it became a link. `reason` is empty if there is nothing
    /// to tell the operator.
    virtual void on_dial_failed(MemberId id, Ending ending, const std::string& reason) = 0;
    /// Tells the operator why a handshake has failed. `is_member` is false if the other end has not named itself.
    virtual void warn(bool is_member, const std::string& message) = 0;

   protected:
    ~Owner() = default;
  };

  /// `dialled` is the member that this end has dialled. It is empty for a connection that this end has accepted.
  PeerConnection(Owner& owner, net::Loop& loop, PeerSecurity& security, std::size_t max_message_bytes,
                 net::Socket socket, std::optional<MemberId> dialled);

  /// The id that the other end has given, or 0 before its hello.
  MemberId peer() const { return other_.id; }
  /// The connection was accepted, is still open, and has not become a link.
  bool is_pending_accept() const { return !is_closed() && !is_dialler() && stage_ != Stage::linked; }

  void send_message(replica::PeerMessage message);
  /// Must be called once in each `tick_interval`, until the connection is closed.
  void on_tick();

 private:
  enum class Stage {
    awaiting_hello,
    checking_host,     ///< The other end's host name is being looked up, to compare it with the remote address.
    awaiting_verdict,  ///< This end decides, and waits for the other end to agree first.
    contending,        ///< A link with the same member exists. This connection waits for it to end or to prove alive.
    agreed,            ///< This end has agreed, and waits for the other end to decide.
    refused,           ///< This end has sent a refusal. The other end closes the connection once it has read that.
    linked,
  };

  void on_open() override;
  void on_message(std::string_view envelope, std::string attachment) override;
  void on_ended(Ending ending, const std::string& reason) override;

  // The handshake, in the order of its steps.
  void on_hello();
  void check_host();
  void on_host_checked();
  void on_verdict(const std::optional<std::string>& refusal);
  void agree_unless_linked();
  void contend();
  void become_link();
  void refuse(const std::string& reason);

  bool this_end_decides() const { return self_.id < peer(); }
  /// Closes this link in favour of a newer connection with the same member.
  void yield_to(const PeerConnection& newer);
  /// The reason to give when the other end has the same id as the server `rival`.
  std::string describe_repeated_id(const Identity& rival) const;

  Owner& owner_;
  net::Loop& loop_;
  const PeerSecurity& security_;
  std::size_t max_message_bytes_;
  std::optional<MemberId> dialled_;
  Identity self_;  ///< As it was sent in this end's hello.
  Identity other_;
  MemberId sought_by_other_ = 0;  ///< The member that the other end meant to reach, if that end dialled.

  Stage stage_ = Stage::awaiting_hello;
  bool other_takes_parts_ = false;
  bool other_agrees_ = false;
  bool has_overflowed_ = false;  ///< A message was dropped because of the backlog, so the next tick closes the link.
  Millis age_{};                 ///< Starts again from 0 when the connection becomes the link.
  Millis silent_for_{};
  Millis contended_for_{};
  std::optional<net::Lookup> lookup_;
};

}  // namespace rookery::server
