#pragma once

#include <string>
#include <string_view>

namespace rookery {

/// One end of one SASL login.
class SaslExchange {
 public:
  struct Step {
    enum class Status { more, done, failed };

    Status status = Status::failed;
    std::string token;    ///< For the other end.
    std::string name;     ///< On a server, once done: who the client is.
    std::string problem;  ///< If it has failed. It holds no secret.
  };

  virtual ~SaslExchange() = default;
  /// Takes the other end's token; a client starts with an empty one. Only after `more` may there be another step.
  virtual Step step(std::string_view token) = 0;
};

}  // namespace rookery
