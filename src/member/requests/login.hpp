#pragma once

// The ways in which a client proves an identity: an auth packet, a SASL exchange, or a TLS certificate.

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/sasl_exchange.hpp"
#include "member/service.hpp"
#include "wire/records.hpp"

namespace rookery::member {

class ClientSession;

/// A SASL login that is under way. Its steps can take milliseconds, so they run in the background.
struct SaslLogin {
  std::unique_ptr<SaslExchange> exchange;  ///< Stays null if SASL is not configured.
  bool has_stepped = false;                ///< A job has been started for the present request.
  std::optional<SaslExchange::Step> step;  ///< That job's result, unless SASL is not configured.
};

/// The state of a client's logins. The identities that they have proved are in its state::Caller.
struct Login {
  std::string certified_subject;    ///< From the transport. It becomes an identity with the handshake.
  std::shared_ptr<SaslLogin> sasl;  ///< Null unless a SASL login is under way.
  bool has_token = false;           ///< The admin token counts as any login that the settings require.
};

/// Adds the subject of the client's certificate, if it has shown one. Returns false if the subject is too long.
bool log_in_with_certificate(ClientSession& client, const Settings& settings);

/// A login that fails also ends the connection.
void answer_auth(ClientSession& client, wire::RequestHeader header, std::string_view body, Service& service);
/// Returns false if the client has to await a job first. The request must then be passed again.
bool answer_sasl(ClientSession& client, wire::RequestHeader header, std::string_view body, Service& service,
                 Host& host);

/// Returns the user name in a digest id. It is empty for credentials without a colon, which may be all password.
std::string_view digest_user_safe_to_log(std::string_view id);

/// Unlike `Caller::unrestricted`, this is not true of every client under skipACL.
bool is_super_user(const state::Caller& caller);

/// Whether the client has logged in with one of the schemes that the settings require.
bool has_required_login(const ClientSession& client, const Settings& settings);

}  // namespace rookery::member
