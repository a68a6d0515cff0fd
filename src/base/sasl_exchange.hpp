#pragma once

#include <string>
#include <string_view>

namespace rookery {

/// The client's side or the server's side of one SASL login.
class SaslExchange {
 public:
  struct Step {
    enum class Status { more, done, failed };

    Status status = Status::failed;
    std::string token;    ///< The token to send to the other side.
    std::string name;     ///< The client's authenticated name. Set only on the server, when the status is `done`.
    std::string problem;  ///< Why the login failed. It contains no secret, so it can be logged.
  };

  virtual ~SaslExchange() = default;
  /// Processes the other side's token. A client starts the login by passing an empty token. Call this again only if the
  /// last step's status was `more`.
  virtual Step step(std::string_view token) = 0;
};

}  // namespace rookery
