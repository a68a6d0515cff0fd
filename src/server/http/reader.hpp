#pragma once

#include <memory>
#include <optional>

#include "base/buffer.hpp"
#include "server/http/request.hpp"

namespace rookery::http {

/// Parses the bytes of a connection into requests.
class Reader {
 public:
  explicit Reader(std::size_t max_body_bytes);
  ~Reader();

  /// Consumes input up to the end of one request, and returns the request if it is complete. Throws HttpError for a
  /// malformed or oversized request, after which the connection must be closed.
  std::optional<Request> read(Buffer& input);

  bool is_mid_request() const { return parser_ != nullptr; }
  /// Returns true, once for each request, if the client sent "Expect: 100-continue" and is waiting to send the body.
  bool take_expectation();
  std::size_t held_bytes() const;
  /// The length of the body that is being read, or its limit if it comes in chunks. It is 0 outside a body.
  std::size_t expected_body_bytes() const;

 private:
  class Parser;
  std::size_t max_body_bytes_;
  std::unique_ptr<Parser> parser_;
};

}  // namespace rookery::http
