#include "member/requests/login.hpp"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include "base/limits.hpp"
#include "base/utf8.hpp"
#include "member/requests/audit.hpp"
#include "member/requests/client_session.hpp"

namespace rookery::member {
namespace {

/// The delay slows the guessing of passwords. It also lets kazoo, which reports a session before it logs in, report the
/// session and the failure as two separate events.
constexpr Millis failed_sasl_delay{250};

/// Returns "user:" followed by the Base64 of the SHA-1 of the whole "user:password".
std::string digest_of(std::string_view credentials) {
  std::array<unsigned char, SHA_DIGEST_LENGTH> hash{};
  SHA1(reinterpret_cast<const unsigned char*>(credentials.data()), credentials.size(), hash.data());
  std::array<char, 2 * SHA_DIGEST_LENGTH> text{};
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), hash.data(), hash.size());
  return std::string(credentials.substr(0, credentials.find(':'))) + ':' + text.data();
}

/// Returns false if the caller has no room for one more identity.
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

/// Adds a name that SASL or a certificate has proved. Returns false if there is no room for it.
bool log_in_as(state::Caller& caller, const Identity& proved, const Settings& settings) {
  const bool is_super = proved.scheme == "sasl" ? std::ranges::count(settings.sasl_super_users, proved.id) > 0
                                                : proved.id == settings.x509_super_user;
  if (proved.id.empty() || !add(caller, proved)) return false;
  return !is_super || make_super(caller);
}

/// Adds the identities that an auth packet proves. Returns false if it proves none, or there is no room for them.
bool log_in(ClientSession& client, const wire::AuthRequest& request, const Settings& settings) {
  state::Caller& caller = client.caller;
  // A client has these two identities from the start, or not at all.
  if (request.scheme == "ip" || request.scheme == "x509") return has_scheme(caller, request.scheme);
  if (!request.credentials) return false;
  if (request.scheme == "token") {
    if (!is_secret(*request.credentials, settings.admin_token)) return false;
    client.login.has_token = true;
    return make_super(caller);
  }
  if (request.scheme != "digest") return false;
  const std::string digest = digest_of(*request.credentials);
  if (!add(caller, {"digest", digest})) return false;
  return !is_secret(digest, settings.super_digest) || make_super(caller);
}

/// Any digest password proves some identity, so such a login can fail only for lack of room.
bool failed_for_lack_of_room(const wire::AuthRequest& request) {
  return request.scheme == "digest" && request.credentials;
}

/// The text is for the log, so it repeats no credentials.
std::string why_login_failed(const wire::AuthRequest& request) {
  if (failed_for_lack_of_room(request)) return "the bound identityBytes is reached";
  if (request.scheme == "token") return "the token is not this member's admin.token";
  if (request.scheme == "x509") return "it has shown no certificate; see secureClientPort and ssl.clientAuth";
  if (request.scheme == "digest") return "it has no credentials";
  constexpr std::size_t most_shown_bytes = 32;
  return fmt::format("an auth packet cannot log in with the scheme {}",
                     in_quotes(request.scheme.substr(0, most_shown_bytes)));
}

void warn_of_failed_sasl(const ClientSession& client, std::string_view problem, Service& service) {
  if (service.client_warnings.allows(service.now.steady))
    log::warning("a SASL login from {} has failed: {}", client.peer.address, problem);
}

void answer_sasl_step(ClientSession& client, wire::RequestHeader header,
                      const std::optional<SaslExchange::Step>& result, Service& service) {
  using Status = SaslExchange::Step::Status;
  const Settings& settings = service.settings;
  const auto answer = [&](Error error, wire::Bytes token = {}) {
    client.reply_with_zxid(header, {}, error, wire::encode(token));
  };
  if (result && result->status == Status::more) return answer(Error::ok, result->token);
  client.login.sasl.reset();
  if (!result) {
    warn_of_failed_sasl(client, "java.security.auth.login.config is not set", service);
    if (settings.audit) audit(&client, "login", Error::auth_failed);
    return answer(Error::ok);  // ZooKeeper answers in this way when it has no JAAS file.
  }

  const SaslExchange::Step& step = *result;
  client.caller_slot = {};
  const bool is_logged_in = step.status == Status::done && log_in_as(client.caller, {"sasl", step.name}, settings);
  if (settings.audit) audit(&client, "login", is_logged_in ? Error::ok : Error::auth_failed);
  // The Java client recognises the end of a Kerberos login by a null token.
  if (is_logged_in) return answer(Error::ok, step.token.empty() ? wire::Bytes() : wire::Bytes(step.token));

  warn_of_failed_sasl(client, step.problem, service);
  client.delay_output(service.now.steady + failed_sasl_delay, ClientSession::Delay::fixed);
  const bool is_required = std::ranges::count(settings.required_schemes, "sasl") > 0;
  answer(is_required ? Error::session_closed_require_auth : Error::auth_failed);
}

}  // namespace

bool log_in_with_certificate(ClientSession& client, const Settings& settings) {
  const std::string subject = std::exchange(client.login.certified_subject, {});
  return subject.empty() || log_in_as(client.caller, {"x509", subject}, settings);
}

void answer_auth(ClientSession& client, wire::RequestHeader header, std::string_view body, Service& service) {
  const auto request = wire::decode<wire::AuthRequest>(body);
  client.caller_slot = {};
  const bool is_logged_in = request && log_in(client, *request, service.settings);
  const Error error = is_logged_in ? Error::ok : Error::auth_failed;
  if (service.settings.audit) audit(&client, "login", error);
  if (request && !is_logged_in) {
    if (failed_for_lack_of_room(*request)) service.bounds.note(Bound::identity_bytes, service.now.steady);
    if (service.client_warnings.allows(service.now.steady))
      log::warning("a login from {} has failed: {}", client.peer.address, why_login_failed(*request));
  }
  client.reply_with_zxid(header, {}, error);
}

bool answer_sasl(ClientSession& client, wire::RequestHeader header, std::string_view body, Service& service,
                 Host& host) {
  std::shared_ptr<SaslLogin>& sasl = client.login.sasl;
  if (!sasl) sasl = std::make_shared<SaslLogin>();
  if (sasl->has_stepped) {
    sasl->has_stepped = false;
    answer_sasl_step(client, header, std::exchange(sasl->step, {}), service);
    return true;
  }

  sasl->has_stepped = true;
  const std::string token(wire::Reader(body).read<wire::Bytes>().value_or(""));
  client.await_job(replica::Resource::processor, [sasl, token, &host] {
    if (!sasl->exchange) sasl->exchange = host.start_sasl();
    if (!sasl->exchange) return;
    sasl->step = sasl->exchange->step(token);
    if (sasl->step->status != SaslExchange::Step::Status::more) sasl->exchange.reset();
  });
  return false;
}

std::string_view digest_user_safe_to_log(std::string_view id) {
  const std::string_view name = id.substr(0, id.find(':'));
  return digest_of(name) == id ? std::string_view() : name;
}

bool is_super_user(const state::Caller& caller) { return has_scheme(caller, "super"); }

bool has_required_login(const ClientSession& client, const Settings& settings) {
  const auto is_met = [&](const std::string& scheme) { return has_scheme(client.caller, scheme); };
  return client.login.has_token || std::ranges::any_of(settings.required_schemes, is_met);
}

}  // namespace rookery::member
