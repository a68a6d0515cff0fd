#include "member/requests/login.hpp"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include "base/limits.hpp"
#include "base/utf8.hpp"

namespace rookery::member {
namespace {

/// "user:" and the Base64 of the SHA-1 of all of "user:password".
std::string digest_of(std::string_view credentials) {
  std::array<unsigned char, SHA_DIGEST_LENGTH> hash{};
  SHA1(reinterpret_cast<const unsigned char*>(credentials.data()), credentials.size(), hash.data());
  std::array<char, 2 * SHA_DIGEST_LENGTH> text{};
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), hash.data(), hash.size());
  return std::string(credentials.substr(0, credentials.find(':'))) + ':' + text.data();
}

bool add(state::Caller& caller, Identity identity) {
  if (std::ranges::find(caller.identities, identity) != caller.identities.end()) return true;
  if (wire::encoded_size(caller.identities, identity) > limits::identity_bytes) return false;
  caller.identities.push_back(std::move(identity));
  return true;
}

bool is_secret(std::string_view given, std::string_view secret) {
  return !secret.empty() && given.size() == secret.size() &&
         CRYPTO_memcmp(given.data(), secret.data(), secret.size()) == 0;
}

bool make_super(state::Caller& caller) {
  caller.unrestricted = true;
  return add(caller, {"super", ""});
}

bool has_scheme(const state::Caller& caller, std::string_view scheme) {
  return std::ranges::find(caller.identities, scheme, &Identity::scheme) != caller.identities.end();
}

}  // namespace

std::string_view digest_user_safe_to_log(std::string_view id) {
  const std::string_view name = id.substr(0, id.find(':'));
  return digest_of(name) == id ? std::string_view() : name;
}

bool log_in(Connection& connection, const wire::AuthRequest& request, const Settings& settings) {
  state::Caller& caller = connection.caller;
  if (request.scheme == "ip" || request.scheme == "x509") return has_scheme(caller, request.scheme);  // From the start.
  if (!request.credentials) return false;
  if (request.scheme == "token") {
    if (!is_secret(*request.credentials, settings.admin_token)) return false;
    connection.has_token = true;
    return make_super(caller);
  }
  if (request.scheme != "digest") return false;
  const std::string digest = digest_of(*request.credentials);
  return add(caller, {"digest", digest}) && (!is_secret(digest, settings.super_digest) || make_super(caller));
}

bool lacks_room(const wire::AuthRequest& request) {
  return request.scheme == "digest" && request.credentials;  // Any password gives some identity.
}

std::string why_login_failed(const wire::AuthRequest& request) {
  if (lacks_room(request)) return "the bound identityBytes is reached";
  if (request.scheme == "token") return "the token is not this member's admin.token";
  if (request.scheme == "x509") return "it has shown no certificate; see secureClientPort and ssl.clientAuth";
  if (request.scheme == "digest") return "it has no credentials";
  constexpr std::size_t most_shown_bytes = 32;
  return fmt::format("an auth packet cannot log in with the scheme {}",
                     in_quotes(request.scheme.substr(0, most_shown_bytes)));
}

bool log_in_as(state::Caller& caller, const Identity& proved, const Settings& settings) {
  const bool is_super = proved.scheme == "sasl" ? std::ranges::count(settings.sasl_super_users, proved.id) > 0
                                                : proved.id == settings.x509_super_user;
  return !proved.id.empty() && add(caller, proved) && (!is_super || make_super(caller));
}

bool is_super_user(const state::Caller& caller) { return has_scheme(caller, "super"); }

bool has_required_login(const Connection& connection, const Settings& settings) {
  const auto is_met = [&](const std::string& scheme) { return has_scheme(connection.caller, scheme); };
  return connection.has_token || std::ranges::any_of(settings.required_schemes, is_met);
}

}  // namespace rookery::member
