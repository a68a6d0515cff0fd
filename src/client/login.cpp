#include "client/login.hpp"

#include <utility>

#include "base/check.hpp"
#include "client/requests.hpp"
#include "security/sasl.hpp"

namespace rookery::client {

Login::Login(const std::optional<SaslOptions>& sasl, const std::string& server_name,
             std::vector<std::string> auth_requests)
    : sasl_(sasl ? security::start_login(*sasl, server_name) : nullptr), auth_requests_(std::move(auth_requests)) {}

Login::Step Login::start() { return sasl_ ? continue_sasl("") : send_credentials(); }

Login::Step Login::on_reply(Error error, std::string_view body) {
  ROOKERY_CHECK(unanswered_ > 0);
  if (error != Error::ok) return {Step::Status::refused};
  --unanswered_;
  if (has_sent_all_) return {Step::Status::accepted};
  if (!sasl_) return send_credentials();

  // ZooKeeper answers with a null token if it has no SASL configuration.
  const auto token = wire::Reader(body).read<wire::Bytes>();
  return token ? continue_sasl(*token) : Step{Step::Status::no_sasl};
}

Login::Step Login::continue_sasl(std::string_view server_token) {
  SaslExchange::Step ours = sasl_->step(server_token);
  if (ours.status == SaslExchange::Step::Status::failed) {
    return {.status = Step::Status::sasl_failed, .problem = std::move(ours.problem)};
  }
  if (ours.status == SaslExchange::Step::Status::done) {
    sasl_.reset();
    // If our end finishes with a token, the server must still accept that token before the credentials are sent.
    if (ours.token.empty()) return send_credentials();
  }
  ++unanswered_;
  return {Step::Status::exchanging, {request_frame(wire::OpCode::sasl, std::string_view(ours.token))}};
}

Login::Step Login::send_credentials() {
  has_sent_all_ = true;
  unanswered_ = auth_requests_.size();
  return {Step::Status::last, std::move(auth_requests_)};
}

}  // namespace rookery::client
