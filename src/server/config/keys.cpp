#include "server/config/keys.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "server/config/http.hpp"
#include "server/config/security.hpp"
#include "server/config/spelling.hpp"
#include "server/config/values.hpp"

namespace rookery::config {
namespace {

using Action = std::function<void(const Property&, Draft&)>;

struct Key {
  std::string_view name;  ///< A final '*' matches any suffix.
  Action action;
};

constexpr std::int64_t kibibyte = 1 << 10;
constexpr std::int64_t mebibyte = 1 << 20;
constexpr std::int64_t gibibyte = 1 << 30;
constexpr std::int64_t pebibyte = std::int64_t{1} << 50;

/// Keys that Rookery accepts and ignores. Each tunes the JVM or a mechanism that Rookery does not have, or matters only
/// together with another key that already causes a warning or an error.
constexpr std::string_view keys_without_effect = R"(
  admin.httpVersion admin.rateLimiterIntervalInMS admin.restore.enabled admin.snapshot.enabled
  advancedFlowControlEnabled audit.impl.class autopurge.purgeInterval autopurge.snapRetainCount bitHashCacheSize
  client.certReload clientCnxnSocket clientTcpKeepAlive closeSessionTxn.enabled cnxTimeout commitLogCount
  commitProcessor.* connectToLearnerMasterLimit connectionDecreaseRatio connectionDropDecrease connectionDropIncrease
  connectionFreezeTime connectionMaxTokens connectionTokenFillCount connectionTokenFillTime connection_throttle_*
  digest.enabled electionAlg electionPortBindRetry emulate353TTLNodes enableEagerACLCheck
  fastleader.* fips-mode flushDelay follower.skipLearnerRequestToNextProcessor forceSnapshotSync
  forward_learner_requests_to_commit_processor_disabled fsync.warningthresholdms globalOutstandingLimit initLimit
  intBufferStartingSizeBytes IPAuthenticationProvider.usexforwardedfor jaasLoginRenew jmx.log4j.disable
  jute.maxbuffer.extrasize jvm.pause.* kerberos.* kinit largeRequestMaxBytes largeRequestThreshold leader.*
  leaderConnectDelayDuringRetryMs leaderServes learner.* localSessionsEnabled localSessionsUpgradingEnabled log.*
  maxBatchSize maxConcurrentDiffSyncs maxConcurrentSnapSyncs maxGetChildrenResponseCacheSize
  maxInProcessingDeadWatchers maxResponseCacheSize maxTimeToWaitForEpoch maxWriteQueuePollTime messageTracker.*
  metricsProvider.* multiAddress.* netty.* nio.* observer.* observerMaster.sizeLimit observerMasterPort
  outstandingHandshake.limit pathStats.* preAllocSize quorum.auth.kerberos.servicePrincipal quorum.auth.learner.*
  quorum.auth.server.* quorum.cnxn.threads.size quorumCnxnTimeoutMs requestStaleConnectionCheck
  requestStaleLatencyCheck requestThrottleDropStale requestThrottleLimit requestThrottleStallTime request_stale_*
  request_throttle* requireKerberosConfig root.logger sasl.*
  serializeLastProcessedZxid.enabled serverCnxnFactory snapCount snapSizeLimitInKb snapshot.compression.method
  snapshot.trust.empty snapshotSizeFactor ssl.* syncEnabled syncLimit tcpKeepAlive throttledOpWaitTime
  throttled_op_wait_time txnLogSizeLimitInKb watchManagerName watcherCleanIntervalInSeconds watcherCleanThreadsNum
  watcherCleanThreshold znode.container.maxPerMinute com.sun.management.* java.* javax.* jdk.* sun.*)";

// The table of keys names each setting by a pointer to a member. These overloads find the struct that has that member.
template <class T>
T& field_of(Draft& draft, T Draft::* field) {
  return draft.*field;
}
template <class T>
T& field_of(Draft& draft, T Config::* field) {
  return draft.config.*field;
}
template <class T>
T& field_of(Draft& draft, T member::Settings::* field) {
  return draft.config.settings.*field;
}
template <class T>
T& field_of(Draft& draft, T security::TlsSettings::* field) {
  return draft.config.peer_tls.*field;
}
template <class T>
T& field_of(Draft& draft, T security::SaslSettings::* field) {
  return draft.config.sasl.*field;
}

template <class T, class Owner>
Action number(T Owner::* field, std::int64_t least, std::int64_t most = std::numeric_limits<std::int32_t>::max()) {
  return [=](const Property& property, Draft& draft) {
    field_of(draft, field) = static_cast<T>(as_number(property, least, most));
  };
}

template <class Owner>
Action on_or_off(bool Owner::* field) {
  return [=](const Property& property, Draft& draft) { field_of(draft, field) = as_switch(property); };
}

template <class Owner>
Action text(std::string Owner::* field) {
  return [=](const Property& property, Draft& draft) { field_of(draft, field) = property.value; };
}

/// Stores the property itself, for a key that can only be interpreted after all keys have been applied.
Action keep(std::optional<Property> Draft::* field) {
  return [=](const Property& property, Draft& draft) { draft.*field = property; };
}

Action session_timeout(std::optional<Millis> Draft::* field) {
  return [=](const Property& property, Draft& draft) {
    if (property.value != "-1") draft.*field = Millis(as_number(property, 1));
  };
}

Action directory(std::filesystem::path Config::* field) {
  return [=](const Property& property, Draft& draft) {
    if (property.value.empty()) reject(property, "expected a directory");
    if (property.value.find_first_of("#\"'") != std::string::npos || property.value.starts_with('~')) {
      draft.warn(message_about(property, "all of this is the directory's name: quotes, # and ~ mean nothing here"));
    }
    draft.config.*field = property.value;
  };
}

/// Sets a field of a key store or trust store. Keys under ssl.quorum are for the links between members, and the other
/// ssl keys are for the secure client port.
template <class T>
Action in_store(security::KeyStore security::TlsSettings::* store, T security::KeyStore::* field) {
  return [=](const Property& property, Draft& draft) {
    const bool is_for_peers = plain_key(property.key).starts_with("ssl.quorum.");
    (is_for_peers ? draft.config.peer_tls : draft.config.client_tls).*store.*field = property.value;
  };
}

Action warn(std::string_view remark) {
  return [=](const Property& property, Draft& draft) { draft.warn(message_about(property, remark)); };
}

Action refuse(std::string_view reason) {
  return [=](const Property& property, Draft& /*draft*/) { reject(property, reason); };
}

/// Runs `action` only if the boolean property has the value `position`. The other value needs no action.
Action when(bool position, Action action) {
  return [position, action = std::move(action)](const Property& property, Draft& draft) {
    if (as_switch(property) == position) action(property, draft);
  };
}

/// Runs `action` unless the property has one of the `harmless` values, which must be given in lower case.
Action unless(std::vector<std::string_view> harmless, Action action) {
  return [harmless = std::move(harmless), action = std::move(action)](const Property& property, Draft& draft) {
    if (std::ranges::count(harmless, lower_case(property.value)) == 0) action(property, draft);
  };
}

void set_client_port(const Property& property, Draft& draft) {
  draft.config.client_port = static_cast<std::uint16_t>(as_number(property, 0, 65'535));
  draft.client_port = property;
}

std::string as_address(const Property& property) {
  const std::string address = without_brackets(property.value);
  if (address.find_first_of(" #\"'/,") != std::string::npos || std::ranges::count(address, ':') == 1) {
    reject(property, "expected one host name or IP address, without a port");
  }
  // Java resolves an empty host name to the loopback address.
  return address.empty() ? "127.0.0.1" : address;
}

void set_client_address(const Property& property, Draft& draft) {
  draft.config.client_address = as_address(property);
  draft.client_address = property;
}

void set_secure_port(const Property& property, Draft& draft) {
  draft.config.secure_port = static_cast<std::uint16_t>(as_number(property, 0, 65'535));
}

void set_peer_type(const Property& property, Draft& draft) {
  as_switch(property, "participant", "observer");
  draft.peer_type = property;
}

void set_secret_file(const Property& property, Draft& draft) {
  if (property.value.empty()) reject(property, "expected the name of a file");
  draft.config.secret_file = property.value;
}

void set_allowed_words(const Property& property, Draft& draft) {
  const auto known =
      split("*,conf,cons,crst,dirs,dump,envi,gtmk,hash,isro,mntr,ruok,srst,srvr,stat,stmk,wchc,wchp,wchs", ',');
  for (const std::string_view word : split(property.value, ',')) {
    if (std::ranges::count(known, word) > 0) {
      draft.config.allowed_words.emplace_back(word);
    } else if (!word.empty()) {
      draft.warn(fmt::format("{}: {}: \"{}\" is no four-letter word", property.place(), property.key, word));
    }
  }
}

std::vector<Key> make_keys() {
  using member::Settings;
  using security::KeyStore;
  using security::TlsSettings;
  const Action needs_peer_sasl =
      refuse("members do not log in with SASL; use ensemble.secretFile or sslQuorum instead");
  const Action needs_groups =
      refuse("Rookery has no hierarchical quorums; without group and weight lines, a majority decides");
  const Action needs_revocation = refuse("Rookery does not check whether a certificate is revoked");

  std::vector<Key> keys = {
      {"clientPort", set_client_port},
      {"clientPortAddress", set_client_address},
      {"clientPortListenBacklog", number(&Config::listen_backlog, -1)},
      {"dataDir", directory(&Config::data_dir)},
      {"dataLogDir", unless({""}, directory(&Config::log_dir))},
      {"datadir.autocreate", on_or_off(&Config::creates_directories)},
      {"db.autocreate", on_or_off(&Config::creates_database)},
      // The default maxSessionTimeout is twenty ticks, and must fit the 32 bits that a timeout has on the wire.
      {"tickTime", number(&Config::tick, 1, 100'000'000)},
      {"minSessionTimeout", session_timeout(&Draft::min_session_timeout)},
      {"maxSessionTimeout", session_timeout(&Draft::max_session_timeout)},
      {"maxClientCnxns", number(&Config::max_connections_per_address, 0)},
      {"maxCnxns", number(&Config::max_connections, 0)},
      {"jute.maxbuffer", number(&Settings::max_request_bytes, kibibyte, gibibyte)},
      {"4lw.commands.whitelist", set_allowed_words},
      {"znode.container.checkIntervalMs", number(&Settings::reap_interval, 1)},
      {"extendedTypesEnabled", on_or_off(&Settings::extended_types)},
      {"enforceQuota", on_or_off(&Settings::enforce_quota)},
      {"reconfigEnabled", on_or_off(&Settings::reconfig_enabled)},
      {"skipACL", set_skip_acl},
      {"DigestAuthenticationProvider.superDigest", set_super_digest},
      {"authProvider*", add_auth_provider},
      {"server.*", [](const Property& line, Draft& draft) { draft.member_lines.push_back(line); }},
      {"dynamicConfigFile", [](const Property& file, Draft& draft) { draft.dynamic_file = file; }},
      {"standaloneEnabled", on_or_off(&Settings::standalone_enabled)},
      {"peerType", set_peer_type},
      {"readonlymode.enabled", on_or_off(&Settings::read_only_enabled)},
      {"quorumListenOnAllIPs", on_or_off(&Config::peers_on_every_interface)},
      {"sslQuorum", on_or_off(&Config::peers_use_tls)},
      {"sslQuorumReloadCertFiles", nullptr},  // Rookery always reloads changed certificates.
      {"ssl.quorum.keyStore.location", in_store(&TlsSettings::key_store, &KeyStore::location)},
      {"ssl.quorum.keyStore.password", in_store(&TlsSettings::key_store, &KeyStore::password)},
      {"ssl.quorum.keyStore.passwordPath", in_store(&TlsSettings::key_store, &KeyStore::password_file)},
      {"ssl.quorum.trustStore.location", in_store(&TlsSettings::trust_store, &KeyStore::location)},
      {"ssl.quorum.trustStore.password", in_store(&TlsSettings::trust_store, &KeyStore::password)},
      {"ssl.quorum.trustStore.passwordPath", in_store(&TlsSettings::trust_store, &KeyStore::password_file)},
      {"ssl.quorum.hostnameVerification", on_or_off(&TlsSettings::verifies_servers)},
      {"ssl.quorum.clientHostnameVerification", on_or_off(&TlsSettings::verifies_clients)},

      // Authentication of clients.
      {"secureClientPort", set_secure_port},
      {"secureClientPortAddress",
       [](const Property& host, Draft& draft) { draft.config.secure_address = as_address(host); }},
      {"ssl.keyStore.location", in_store(&TlsSettings::key_store, &KeyStore::location)},
      {"ssl.keyStore.password", in_store(&TlsSettings::key_store, &KeyStore::password)},
      {"ssl.keyStore.passwordPath", in_store(&TlsSettings::key_store, &KeyStore::password_file)},
      {"ssl.trustStore.location", in_store(&TlsSettings::trust_store, &KeyStore::location)},
      {"ssl.trustStore.password", in_store(&TlsSettings::trust_store, &KeyStore::password)},
      {"ssl.trustStore.passwordPath", in_store(&TlsSettings::trust_store, &KeyStore::password_file)},
      {"ssl.clientAuth", unless({""}, set_client_auth)},
      {"ssl.enabledProtocols", unless({""}, set_protocols)},
      {"X509AuthenticationProvider.superUser", unless({""}, set_x509_super_user)},
      {"java.security.auth.login.config", unless({""}, keep(&Draft::jaas_file))},
      {"sasl.serverconfig", text(&Draft::jaas_section)},
      {"SASLAuthenticationProvider.superPassword", text(&Draft::sasl_super_password)},
      {"superUser", add_super_user},
      {"superUser.*", add_super_user},
      {"kerberos.removeHostFromPrincipal", on_or_off(&security::SaslSettings::removes_host)},
      {"kerberos.removeRealmFromPrincipal", on_or_off(&security::SaslSettings::removes_realm)},
      {"sessionRequireClientSASLAuth", when(true, keep(&Draft::requires_sasl))},
      {"enforce.auth.enabled", when(true, keep(&Draft::enforces_login))},
      {"enforce.auth.schemes", keep(&Draft::enforced_schemes)},
      {"audit.enable", on_or_off(&Settings::audit)},

      // HTTP.
      {"admin.enableServer", on_or_off(&Draft::serves_http)},
      {"admin.serverPort", set_http_port},
      {"admin.serverAddress", [](const Property& host, Draft& draft) { draft.config.http.address = as_address(host); }},
      {"admin.commandURL", set_command_path},
      {"admin.idleTimeout", set_idle_time},
      {"admin.allowedHosts", set_allowed_hosts},
      {"admin.allowRemoteNodeAccess", set_remote_node_access},
      {"admin.forceHttps", when(true, keep(&Draft::forces_https))},
      {"admin.portUnification", when(true, keep(&Draft::offers_https))},
      {"admin.needClientAuth", when(true, keep(&Draft::needs_http_certificates))},

      // Keys that ZooKeeper does not have.
      {"ensemble.secretFile", set_secret_file},
      {"ioThreads", number(&Config::io_threads, 0, 32)},
      {"maxTreeBytes", number(&Settings::max_tree_bytes, 64 * kibibyte, pebibyte)},
      {"maxReplyBytes", number(&Draft::max_reply_bytes, 64 * kibibyte)},
      {"maxBufferBytes", number(&Draft::max_buffer_bytes, mebibyte, pebibyte)},
      {"maxConnectionWatchBytes", number(&Settings::max_connection_watch_bytes, kibibyte, pebibyte)},
      {"maxWatchBytes", number(&Settings::max_watch_bytes, kibibyte, pebibyte)},
      {"history.maxAgeMs", number(&Settings::history_age, 0, std::int64_t{1} << 40)},
      {"history.maxBytes", number(&Settings::history_bytes, 0, pebibyte)},
      {"checkpointBytes", number(&Settings::checkpoint_bytes, kibibyte, gibibyte)},

      // These stop the start. Ignoring them would let in clients that the operator meant to keep out, or the reverse.
      {"ssl.crl", when(true, needs_revocation)},
      {"ssl.ocsp", when(true, needs_revocation)},
      {"ssl.clientHostnameVerification",
       when(true, refuse("Rookery does not check a client's host against its certificate"))},
      {"ssl.authProvider", unless({"x509"}, refuse("Rookery runs no Java class; expected x509"))},
      {"security.auth_to_local",
       unless({"default"}, refuse("Rookery applies no rules to principals; expected DEFAULT"))},
      {"ssl.quorum.crl", when(true, needs_revocation)},
      {"ssl.quorum.ocsp", when(true, needs_revocation)},
      {"quorum.auth.serverRequireSasl", when(true, needs_peer_sasl)},
      {"quorum.auth.learnerRequireSasl", when(true, needs_peer_sasl)},
      {"DigestAuthenticationProvider.enabled", when(false, refuse("Rookery cannot turn digest logins off"))},
      {"DigestAuthenticationProvider.digestAlg",
       unless({"sha1", "sha-1", "sha"}, refuse("expected SHA1; with another algorithm no digest ACL would match"))},

      // These stop the start. Ignoring them would change which members must store a write before it commits.
      {"group.*", needs_groups},
      {"weight.*", needs_groups},

      // These only cause a warning. Ignoring them gives nobody more access, but the operator loses a feature.
      {"java.security.krb5.conf", warn("name this file in the environment variable KRB5_CONFIG")},
      {"letAnySaslUserDoX", warn("a sasl ACL matches only the user that it names")},
      {"allowSaslFailedClients", when(true, warn("a client whose SASL login fails is disconnected"))},
      {"quorum.auth.enableSasl", when(true, warn("members do not log in with SASL; see ensemble.secretFile"))},
      {"ssl.ciphersuites", warn("Rookery offers its own suites: forward secret, with AES-GCM or ChaCha20")},
      {"client.portUnification", when(true, warn("clientPort serves plain text only; TLS needs secureClientPort"))},
      {"portUnification", when(true, warn("members link only if all use sslQuorum, or none does"))},
      {"ssl.quorum.clientAuth", unless({"need"}, warn("both ends of a link always show a certificate"))},
      {"oraclePath", warn("Rookery asks no oracle, so an ensemble of two needs both members")},
      {"requireClientAuthScheme", warn("this keeps no client out, here or in ZooKeeper 3.9")},
      {"ensembleAuthName", warn("Rookery refuses every login with the scheme \"ensemble\"")},
      {"forceSync", unless({"yes", "true"}, warn("Rookery always syncs a write before it acknowledges it"))},
      {"metricsProvider.className", unless({"org.apache.zookeeper.metrics.impl.defaultmetricsprovider"},
                                           warn("Rookery serves its metrics at /metrics on admin.serverPort"))},
      {"znode.container.maxNeverUsedIntervalMs",
       unless({"0"}, warn("Rookery keeps containers that never had a child"))},
  };
  for (const std::string_view name : split(keys_without_effect, ' ')) {
    if (!name.empty()) keys.push_back({name, nullptr});
  }
  return keys;
}

bool matches(std::string_view pattern, std::string_view key) {
  return pattern.ends_with('*') ? key.starts_with(pattern.substr(0, pattern.size() - 1)) : key == pattern;
}

}  // namespace

std::string_view plain_key(std::string_view key) {
  constexpr std::string_view prefix = "zookeeper.";
  return key.starts_with(prefix) ? key.substr(prefix.size()) : key;
}

void apply(const Property& property, Draft& draft) {
  static const std::vector<Key> keys = make_keys();
  const std::string_view name = plain_key(property.key);
  const auto key = std::ranges::find_if(keys, [&](const Key& known) { return matches(known.name, name); });
  if (key != keys.end()) {
    if (key->action) key->action(property, draft);
    return;
  }
  std::vector<std::string_view> names(keys.size());
  std::ranges::transform(keys, names.begin(), &Key::name);
  const std::string nearest = nearest_key(name, names);
  draft.warn(fmt::format("{}: the unknown key \"{}\" is ignored{}", property.place(), property.key,
                         nearest.empty() ? "" : fmt::format("; did you mean {}?", nearest)));
}

}  // namespace rookery::config
