#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/durable.hpp"
#include "base/limits.hpp"
#include "base/roster.hpp"
#include "base/time.hpp"

namespace rookery::member {

/// What an operator can set about a member's behaviour. Each comment starts with the key in zoo.cfg.
struct Settings {
  MemberId member = 1;                      ///< The file myid.
  Millis min_session_timeout{6'000};        ///< minSessionTimeout
  Millis max_session_timeout{60'000};       ///< maxSessionTimeout
  std::size_t max_request_bytes = 0xfffff;  ///< jute.maxbuffer
  Millis reap_interval{60'000};             ///< znode.container.checkIntervalMs

  Roster servers;                  ///< server.N: whom to found an ensemble with, or to ask to be let in.
  bool may_found = true;           ///< False under db.autocreate=false without the file initialize: it may only join.
  bool standalone_enabled = true;  ///< standaloneEnabled: false lets reconfig go down to one voter.
  bool read_only_enabled = false;  ///< readonlymode.enabled
  std::string admin_token;         ///< The file admin.token. Under the scheme "token" it logs in as the super user.

  bool extended_types = false;    ///< extendedTypesEnabled
  bool enforce_quota = false;     ///< enforceQuota
  bool skip_acl = false;          ///< skipACL
  bool reconfig_enabled = false;  ///< reconfigEnabled
  std::string super_digest;       ///< DigestAuthenticationProvider.superDigest
  /// authProvider.N: "sasl" and "x509", which ACLs may name once their provider is configured.
  std::vector<std::string> extra_schemes;

  std::vector<std::string> required_schemes;  ///< enforce.auth.schemes: a client must log in with one, if any is given.
  std::vector<std::string> sasl_super_users;  ///< superUser, superUser.N
  std::string x509_super_user;                ///< X509AuthenticationProvider.superUser
  bool audit = false;                         ///< audit.enable

  std::uint64_t max_tree_bytes = 1ULL << 30;           ///< maxTreeBytes; a quarter of the memory when not set.
  std::size_t max_reply_bytes = 64 << 20;              ///< maxReplyBytes
  std::size_t max_buffer_bytes = 96 << 20;             ///< maxBufferBytes: of all connections together.
  std::size_t max_connection_watch_bytes = 128 << 20;  ///< maxConnectionWatchBytes
  std::size_t max_watch_bytes = std::size_t{1} << 30;  ///< maxWatchBytes; an eighth of the memory when not set.

  Millis history_age{3'600'000};             ///< history.maxAgeMs
  std::uint64_t history_bytes = 1ULL << 30;  ///< history.maxBytes

  std::size_t checkpoint_bytes = 16 << 20;  ///< checkpointBytes: a checkpoint starts after this much change.

  // These have no key. Only tests change them.

  std::size_t transaction_slice = 512;  ///< The work after which a transaction pauses, in the units of state::Slice.
  std::size_t max_sessions = limits::sessions;
};

}  // namespace rookery::member
