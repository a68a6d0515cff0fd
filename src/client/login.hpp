#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/sasl_exchange.hpp"
#include "rookery/options.hpp"

namespace rookery::client {

/// Logs in on one connection, after its handshake: first the SASL exchange, if there is one, and then an `auth` request
/// for each credential. It does no I/O. The caller sends the requests of each step, and passes their replies back.
class Login {
 public:
  struct Step {
    enum class Status {
      exchanging,   ///< The SASL exchange needs the reply to `requests`. Send nothing else until then.
      last,         ///< `requests`, which may be empty, end the login. Other requests may be pipelined behind them.
      accepted,     ///< The server accepted one of the last requests. There is nothing to send.
      refused,      ///< The server answered with an error.
      no_sasl,      ///< The server is not configured for SASL.
      sasl_failed,  ///< Our end of the SASL exchange failed, for the reason in `problem`.
    };

    Status status = Status::refused;
    std::vector<std::string> requests;  ///< Whole frames, to be sent with `append_request`.
    std::string problem;
  };

  /// `server_name` is the host in the server's Kerberos principal. `auth_requests` are frames from `auth_frame`.
  Login(const std::optional<SaslOptions>& sasl, const std::string& server_name, std::vector<std::string> auth_requests);

  /// Call this once. With Kerberos it may wait for the KDC.
  Step start();
  /// Takes the reply to the oldest unanswered request of the login.
  Step on_reply(Error error, std::string_view body);

  /// Whether the server has accepted every request of the login.
  bool is_done() const { return has_sent_all_ && unanswered_ == 0; }

 private:
  Step continue_sasl(std::string_view server_token);
  Step send_credentials();

  std::unique_ptr<SaslExchange> sasl_;  ///< Null without SASL, and once our end of the exchange is done.
  std::vector<std::string> auth_requests_;
  std::size_t unanswered_ = 0;
  bool has_sent_all_ = false;
};

}  // namespace rookery::client
