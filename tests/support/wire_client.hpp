#pragma once

#include <deque>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "support/memory_host.hpp"
#include "support/requests.hpp"

namespace rookery::test {

/// A reply, an event or a stream's batch.
struct Message {
  std::int32_t xid = 0;
  Zxid zxid{};
  Error error = Error::ok;
  std::string body;

  /// The result may point into `body`.
  template <class Record>
  Record as() const {
    return wire::decode<Record>(body).value();
  }
};

/// For tests that make their clients the super user, through `Settings::x509_super_user`.
inline constexpr std::string_view operator_subject = "CN=operator";

/// A client of a MemoryHost, which must outlive it, and the socket between the two. It keeps its session from one
/// connection to the next, and does nothing by itself: not even ping.
class WireClient final : private member::Link {
 public:
  static constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

  WireClient() = default;
  WireClient(const WireClient&) = delete;
  WireClient& operator=(const WireClient&) = delete;
  ~WireClient() { cut(); }

  /// A new socket, with nothing sent on it.
  void dial(MemoryHost& host, std::string address = "127.0.0.1");
  /// Resumes `session`, or asks for a new one if that is zero.
  void send_handshake(Millis timeout);
  /// Dials, sends the handshake and settles the host. True if it has a session then.
  bool connect(MemoryHost& host, Millis timeout = Millis(60'000));
  /// Loses all that is on its way, in both directions.
  void cut();

  bool is_open() const { return host_ != nullptr; }
  bool is_attached() const { return is_open() && is_greeted_ && session != SessionId{}; }

  /// The member gets it when the host next serves its sockets.
  void send_bytes(std::string_view bytes) { unsent_.append(bytes); }
  /// Returns the request's xid.
  std::int32_t post(const Request& request);
  /// Posts, settles the host and takes the reply out of the inbox. Without one, the error is connection_loss.
  Message call(const Request& request);
  std::size_t unsent_bytes() const { return unsent_.size(); }

  SessionId session{};  ///< Zero again once the server has said that it expired.
  std::string password;
  std::string subject;  ///< Of the certificate that it shows at its next handshake, if any.
  Zxid last_zxid{};     ///< Of the replies.
  std::deque<Message> inbox;
  std::size_t room = unlimited;         ///< The socket takes so many more bytes from the member.
  std::size_t chunk_bytes = 64 * 1024;  ///< The member gets at most so many at a time.
  std::size_t bytes_received = 0;

 private:
  friend class MemoryHost;

  void receive(member::LentInput input) override;
  void send(Buffer output, Instant deadline) override;
  void close() override;

  bool read_input();
  bool serve();
  void take_frame(std::string_view body);

  MemoryHost* host_ = nullptr;
  member::ClientSession* connection_ = nullptr;
  bool is_greeted_ = false;
  bool is_blocked_ = false;
  std::optional<member::LentInput> input_;
  Buffer unsent_;
  Buffer received_;
  std::int32_t last_xid_ = 0;
};

}  // namespace rookery::test
