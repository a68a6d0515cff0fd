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

/// An I/O thread and a callback thread. Each client starts its own pair unless `Options::runtime` gives it one to
/// share. A program with thousands of clients should share. Copies refer to the same threads, which run until the last
/// copy, client and feed that use them are destroyed.
class Runtime {
 public:
  Runtime();

 private:
  friend class Client;
  std::shared_ptr<client::Threads> threads_;
};

/// Identifies a session. Treat it as a secret: anyone who has it can resume the session, or close it.
struct SessionKey {
  SessionId id{};
  std::string password;

  bool operator==(const SessionKey&) const = default;
};

struct Credentials {
  std::string scheme;  ///< Such as "digest".
  std::string secret;  ///< For digest, "user:password".
};

/// Each store is the path of a PEM or PKCS12 file. The files are read when the client is constructed.
struct TlsOptions {
  std::string trust_store;  ///< The authorities that sign the servers' certificates. Empty means the system's.
  std::string trust_store_password;
  std::string key_store;  ///< The client's own key and certificate, if the server asks for one.
  std::string key_store_password;
};

struct SaslOptions {
  enum class Mechanism { digest_md5, kerberos };

  Mechanism mechanism = Mechanism::digest_md5;
  std::string user;  ///< Only for DIGEST-MD5. Kerberos uses the ticket cache, or KRB5_CLIENT_KTNAME.
  std::string password;
  std::string service = "zookeeper";  ///< For Kerberos: the server's principal is SERVICE/HOST.
};

struct Options {
  Millis session_timeout{10'000};  ///< The timeout to ask for. The server may grant another.
  Millis request_timeout{30'000};  ///< The time from a call to its reply, including any wait for a connection.
  Millis close_timeout{2'000};     ///< How long closing waits for the server to confirm.
  /// The client waits a random time before each attempt to reconnect. The upper limit of that time starts at
  /// `min_backoff`, and doubles each time that all servers have failed, up to `max_backoff`.
  Millis min_backoff{20};
  Millis max_backoff{1'000};

  std::optional<TlsOptions> tls;
  std::optional<SaslOptions> sasl;  ///< If set, the client logs in with SASL on every connection.
  /// The host name in the servers' certificates and Kerberos principals. Empty means the host from the connect string.
  std::string server_name;

  std::vector<Credentials> credentials;  ///< Sent on every connection, before any of the user's requests.
  std::optional<SessionKey> resume;      ///< Take over this session instead of starting one.
  bool renew_session = true;             ///< After an expiry, start a new session. Otherwise the client closes.
  bool allow_read_only = false;          ///< Accept a read-only server, which has no quorum.
  bool use_extensions = true;            ///< False treats Rookery as if it were ZooKeeper.

  /// Set this to the server's jute.maxbuffer. A larger request fails with `request_too_large`, and is not sent.
  std::size_t max_request_bytes = 0xfffff;
  /// A larger reply fails its request with `reply_too_large`. The connection stays open.
  std::size_t max_reply_bytes = 64 << 20;
  /// The most requests whose callbacks have not yet run. A further request fails with `queue_full`.
  std::size_t max_pending_requests = 65'536;
  /// The most encoded bytes of such requests. A request beyond it also fails with `queue_full`.
  std::size_t max_pending_bytes = 256 << 20;

  std::optional<Runtime> runtime;
};

}  // namespace rookery
