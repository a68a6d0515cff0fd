#pragma once

#include <string>
#include <string_view>

#include "member/requests/connection.hpp"
#include "member/settings.hpp"
#include "wire/records.hpp"

namespace rookery::member {

/// Adds the identities that an auth packet proves. False if it proves none, or there is no room for more.
bool log_in(Connection& connection, const wire::AuthRequest& request, const Settings& settings);

/// After `log_in` has returned false: whether that is because the connection has no room for one more identity.
bool lacks_room(const wire::AuthRequest& request);
/// For the log, after `log_in` has returned false. It repeats no credentials.
std::string why_login_failed(const wire::AuthRequest& request);

/// The user of a digest id. Credentials without a colon are all password, and have none.
std::string_view digest_user_safe_to_log(std::string_view id);

/// Adds a name that SASL or a certificate has proved. False if there is no room for it.
bool log_in_as(state::Caller& caller, const Identity& proved, const Settings& settings);

/// Unlike `Caller::unrestricted`, this does not hold for everyone under skipACL.
bool is_super_user(const state::Caller& caller);

/// Whether it has one of the logins that the settings require.
bool has_required_login(const Connection& connection, const Settings& settings);

}  // namespace rookery::member
