#pragma once

#include <memory>
#include <optional>

#include "base/buffer.hpp"
#include "server/http/request.hpp"

namespace rookery::http {

/// Turns a connection's bytes into requests.
class Reader {
 public:
  explicit Reader(std::size_t max_body_bytes);
  ~Reader();

  /// Consumes what it can, up to the end of one request. Throws Refusal, after which the connection is of no use.
  std::optional<Request> read(Buffer& input);

  bool is_mid_request() const { return parser_ != nullptr; }
  /// True once for a request whose client waits to be told to send its body.
  bool take_expectation();
  std::size_t held_bytes() const;

 private:
  class Parser;
  std::size_t max_body_bytes_;
  std::unique_ptr<Parser> parser_;
};

}  // namespace rookery::http
