#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"
#include "member/bounds.hpp"
#include "member/settings.hpp"
#include "security/settings.hpp"

namespace rookery::config {

struct HttpSettings {
  std::optional<std::uint16_t> port;  ///< admin.serverPort. 0 picks a free port, and nullopt turns HTTP off.
  /// Whether the operator set the port. If not, and the port is in use, the server starts without HTTP.
  bool is_port_chosen = false;
  std::string address = "127.0.0.1";       ///< admin.serverAddress
  std::string command_path = "/commands";  ///< admin.commandURL
  Millis idle_time{30'000};                ///< admin.idleTimeout
  std::vector<std::string> allowed_hosts;  ///< admin.allowedHosts. "*" allows any name.
  bool allows_remote_node_access = false;  ///< admin.allowRemoteNodeAccess

  std::optional<security::TlsSettings> tls;  ///< Set if admin.forceHttps or admin.portUnification is on.
  bool requires_tls = false;                 ///< admin.forceHttps
  /// Whether HTTPS uses the client port's trust store. If so, a client certificate counts as an x509 login.
  bool has_client_identities = false;
};

/// All the settings of a server. The comment on a field names its key in zoo.cfg.
struct Config {
  std::string client_address = "127.0.0.1";  ///< clientPortAddress; empty means every interface.
  std::uint16_t client_port = 2181;          ///< clientPort; 0 picks a free port.
  int listen_backlog = -1;                   ///< clientPortListenBacklog; -1 is the system's maximum.
  std::filesystem::path data_dir = "data";   ///< dataDir
  std::filesystem::path log_dir;             ///< dataLogDir; empty means dataDir.
  Millis tick{3'000};                        ///< tickTime
  std::size_t io_threads = 0;                ///< ioThreads; with 0 the core thread serves the sockets.

  bool creates_directories = true;  ///< datadir.autocreate
  bool creates_database = true;     ///< db.autocreate

  std::size_t max_connections_per_address = 60;  ///< maxClientCnxns; 0 is no limit.
  std::size_t max_connections = 0;               ///< maxCnxns; 0 is no limit.
  std::vector<std::string> allowed_words;        ///< 4lw.commands.whitelist; "*" allows every word.

  bool has_plain_port = true;                ///< False if secureClientPort is set and clientPort is not.
  std::optional<std::uint16_t> secure_port;  ///< secureClientPort; 0 picks a free port.
  std::string secure_address = "127.0.0.1";  ///< secureClientPortAddress; empty means every interface.
  security::TlsSettings client_tls;          ///< ssl.*
  security::SaslSettings sasl;               ///< java.security.auth.login.config

  bool peers_on_every_interface = false;  ///< quorumListenOnAllIPs
  std::filesystem::path secret_file;      ///< ensemble.secretFile
  bool peers_use_tls = false;             ///< sslQuorum
  security::TlsSettings peer_tls;         ///< ssl.quorum.*

  HttpSettings http;
  member::Settings settings;

  /// Returns the limit that forbids accepting one more connection, if any. The arguments are the numbers of connections
  /// already open from the same address and in total. Client connections and HTTP connections are counted separately.
  std::optional<member::Bound> exceeded_limit(std::size_t from_its_address, std::size_t in_all) const {
    if (max_connections_per_address != 0 && from_its_address >= max_connections_per_address)
      return member::Bound::address_connections;
    if (max_connections != 0 && in_all >= max_connections) return member::Bound::connections;
    return std::nullopt;
  }
};

}  // namespace rookery::config
