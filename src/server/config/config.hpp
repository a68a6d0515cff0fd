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
  std::optional<std::uint16_t> port;       ///< admin.serverPort; 0 takes a free one. Without one there is no HTTP.
  bool is_port_chosen = false;             ///< If not, the server does without a port that is in use.
  std::string address = "127.0.0.1";       ///< admin.serverAddress
  std::string command_path = "/commands";  ///< admin.commandURL
  Millis idle_time{30'000};                ///< admin.idleTimeout
  std::vector<std::string> allowed_hosts;  ///< admin.allowedHosts; "*" is all of them.
  bool allows_remote_node_access = false;  ///< admin.allowRemoteNodeAccess

  std::optional<security::TlsSettings> tls;  ///< For admin.forceHttps or admin.portUnification.
  bool requires_tls = false;                 ///< admin.forceHttps
  bool has_client_identities = false;        ///< The trust store is the clients', so a certificate is an x509 login.
};

/// Everything that a server is started with. Each comment starts with the key in zoo.cfg.
struct Config {
  std::string client_address = "127.0.0.1";  ///< clientPortAddress; empty means every interface.
  std::uint16_t client_port = 2181;          ///< clientPort; 0 takes a free one.
  int listen_backlog = -1;                   ///< clientPortListenBacklog; -1 is the system's maximum.
  std::filesystem::path data_dir = "data";   ///< dataDir
  std::filesystem::path log_dir;             ///< dataLogDir; empty means dataDir.
  Millis tick{3'000};                        ///< tickTime

  bool creates_directories = true;  ///< datadir.autocreate
  bool creates_database = true;     ///< db.autocreate

  std::size_t max_connections_per_address = 60;  ///< maxClientCnxns; 0 is no limit.
  std::size_t max_connections = 0;               ///< maxCnxns; 0 is no limit.
  std::vector<std::string> allowed_words;        ///< 4lw.commands.whitelist; "*" is all of them.

  bool has_plain_port = true;                ///< False for a file with secureClientPort alone.
  std::optional<std::uint16_t> secure_port;  ///< secureClientPort; 0 takes a free one.
  std::string secure_address = "127.0.0.1";  ///< secureClientPortAddress; empty means every interface.
  security::TlsSettings client_tls;          ///< ssl.*
  security::SaslSettings sasl;               ///< java.security.auth.login.config

  bool peers_on_every_interface = false;  ///< quorumListenOnAllIPs
  std::filesystem::path secret_file;      ///< ensemble.secretFile
  bool peers_use_tls = false;             ///< sslQuorum
  security::TlsSettings peer_tls;         ///< ssl.quorum.*

  HttpSettings http;
  member::Settings settings;

  /// The bound that forbids one more connection beside so many, if any. Clients and HTTP are counted apart.
  std::optional<member::Bound> exceeded_limit(std::size_t from_its_address, std::size_t in_all) const {
    if (max_connections_per_address != 0 && from_its_address >= max_connections_per_address)
      return member::Bound::address_connections;
    if (max_connections != 0 && in_all >= max_connections) return member::Bound::connections;
    return std::nullopt;
  }
};

}  // namespace rookery::config
