#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/buffer.hpp"
#include "net/net.hpp"
#include "security/tls_session.hpp"
#include "server/peers/peer_frames.hpp"
#include "server/peers/peer_security.hpp"

namespace rookery::server {

/// What another thread may know about a link, and may count against it.
struct LinkState {
  bool has_lanes = false;  ///< Does not change once the link is up.
  /// The bytes of the messages that are waiting to be sent.
  std::atomic<std::size_t> backlog = 0;
  /// The bytes of the messages that have arrived, and are waiting for the member.
  std::atomic<std::size_t> undelivered = 0;
};

/// Carries whole messages to and from another member, over one TCP connection and optionally TLS.
///
/// Each end first sends an unencrypted preamble of ten bytes: "ROOKPEER", the protocol's version and its kind of
/// security. So if the two ends do not match, the log can say how they differ. The TLS handshake follows, if there is
/// one. After that come the frames of peer_frames.hpp.
class PeerChannel : private net::Socket::Events {
 public:
  /// Why a channel has closed itself.
  enum class Ending {
    lost,   ///< The connection broke or timed out, as it does whenever a member stops.
    fault,  ///< Something is wrong that an operator must put right.
  };

  PeerChannel(net::Socket socket, bool is_dialler, PeerSecurity& security);

  /// Must not be called before `on_open`. The messages that are sent in one turn of the loop share one write.
  void send(replica::PeerMessage message);
  const std::shared_ptr<LinkState>& state() const { return state_; }
  /// Closes the channel without calling `on_ended`. No callback follows.
  void close();

  bool is_dialler() const { return is_dialler_; }
  bool is_closed() const { return is_closed_; }
  const std::string& remote_address() const { return socket_.remote_address(); }

 protected:
  ~PeerChannel() = default;

  /// The preambles match, and the TLS handshake, if there is one, has succeeded.
  virtual void on_open() = 0;
  virtual void on_message(std::string_view envelope, std::string attachment) = 0;
  /// The channel has closed itself. `reason` is for the log, and calls the other end "it".
  virtual void on_ended(Ending ending, const std::string& reason) = 0;

  /// Ends the tight limits of the handshake. `has_lanes` means that the other end can read messages in parts.
  void open_for_messages(std::size_t max_message_bytes, bool has_lanes);
  /// Whether the other end has shown a certificate for that host name or IP address.
  bool certifies(const std::string& host) const { return wire_->session && wire_->session->certifies(host); }
  /// Returns whether any byte has arrived since the last call.
  bool take_has_received() { return std::exchange(has_received_, false); }
  bool is_connected() const { return is_connected_; }
  /// Closes the channel and calls `on_ended`, unless the channel is already closed.
  void end(Ending ending, const std::string& reason);

 private:
  /// The bytes on their way between the socket and the frames. With TLS they pass from `received` to `decrypted`, and
  /// from `to_encrypt` to `unsent`. During a step of the TLS handshake, all this belongs to the handshakes' thread.
  struct Wire {
    Buffer received;
    Buffer decrypted;
    Buffer to_encrypt;
    Buffer unsent;
    std::optional<security::TlsSession> session;
    bool is_sound = true;  ///< TLS has not failed.
  };

  void on_connected() override;
  void on_read(std::size_t size) override;
  void on_writable() override;
  void on_lost(const std::string& reason) override;

  void fill_output();
  std::span<char> room_to_read();
  void take_preamble();
  void start_handshake_step();
  void take_input();
  void take_messages();

  net::Socket socket_;
  PeerSecurity& security_;
  bool is_dialler_;
  bool is_connected_ = false;
  bool has_preamble_ = false;
  bool is_in_handshake_step_ = false;
  bool is_open_ = false;
  bool is_closed_ = false;
  bool has_received_ = false;
  std::size_t read_bytes_ = 1024;  ///< At most this much is read at a time.
  FrameWriter writer_;
  FrameReader reader_;
  const std::shared_ptr<Wire> wire_ = std::make_shared<Wire>();
  const std::shared_ptr<LinkState> state_ = std::make_shared<LinkState>();
  /// A handshake step holds this weakly, and so can tell that the channel is gone.
  const std::shared_ptr<bool> lifetime_ = std::make_shared<bool>();
};

}  // namespace rookery::server
