#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rookery/callback.hpp"

namespace rookery {

namespace client {
class Threads;
}

/// An I/O thread and a callback thread. Each client makes its own, unless it is given one to share, as a program
/// with thousands of clients should. Copies refer to the same threads.
class Runtime {
 public:
  Runtime();

 private:
  friend class Client;
  std::shared_ptr<client::Threads> threads_;
};

/// All that it takes to resume a session, and so also to end it.
struct SessionKey {
  SessionId id{};
  std::string password;

  bool operator==(const SessionKey&) const = default;
};

struct Credentials {
  std::string scheme;  ///< Such as "digest".
  std::string secret;  ///< For digest, "user:password".
};

/// Each store is a PEM or PKCS12 file, read when the client is made.
struct TlsOptions {
  std::string trust_store;  ///< Who vouches for servers. Empty means the system's authorities.
  std::string trust_store_password;
  std::string key_store;  ///< The client's own key and certificate, if the server asks for one.
  std::string key_store_password;
};

struct SaslOptions {
  enum class Mechanism { digest_md5, kerberos };

  Mechanism mechanism = Mechanism::digest_md5;
  std::string user;  ///< Kerberos takes none: it uses the ticket cache, or KRB5_CLIENT_KTNAME.
  std::string password;
  std::string service = "zookeeper";  ///< For Kerberos: the server's principal is SERVICE/HOST.
};

struct Options {
  Millis session_timeout{10'000};  ///< A wish: the server has the last word.
  Millis request_timeout{30'000};  ///< From the call to its reply, waiting for a connection included.
  Millis close_timeout{2'000};     ///< How long closing waits for the server to confirm.
  Millis min_backoff{20};          ///< The longest wait before the first attempt to reconnect. It doubles...
  Millis max_backoff{1'000};       ///< ...up to this, and each wait is a random part of it.

  std::optional<TlsOptions> tls;
  std::optional<SaslOptions> sasl;  ///< Logs in on every connection.
  /// The host that the servers' certificates and principals are for. Empty means the one that is dialled.
  std::string server_name;

  std::vector<Credentials> credentials;  ///< Sent first on every connection.
  std::optional<SessionKey> resume;      ///< Take over this session instead of starting one.
  bool renew_session = true;             ///< After an expiry, start a new session. Otherwise the client closes.
  bool allow_read_only = false;          ///< Accept a server that has no quorum.
  bool use_extensions = true;            ///< False treats Rookery as if it were ZooKeeper.

  std::size_t max_request_bytes = 0xfffff;    ///< The server's jute.maxbuffer. Beyond it: `request_too_large`.
  std::size_t max_reply_bytes = 64 << 20;     ///< Beyond it: `reply_too_large`, and the connection stays.
  std::size_t max_pending_requests = 65'536;  ///< Requests whose callback has not yet run. Beyond it: `queue_full`.
  std::size_t max_pending_bytes = 256 << 20;  ///< The same, by their encoded size.

  std::optional<Runtime> runtime;
};

}  // namespace rookery
