#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/buffer.hpp"
#include "rookery/error.hpp"

namespace rookery::http {

inline constexpr std::string_view json_type = "application/json";
inline constexpr std::string_view bytes_type = "application/octet-stream";

struct Response {
  int status = 200;
  std::string_view type;
  std::string body;
  std::string headers;  ///< Extra header lines, each ending in CRLF.

  Response&& with(std::string_view name, std::string_view value) &&;
};

inline Response json_response(std::string text, int status = 200) {
  return {status, json_type, std::move(text += '\n')};
}

/// A route throws this to answer with an HTTP error status and a JSON body.
class HttpError : public std::runtime_error {
 public:
  /// `name` is not copied, so it must be a constant.
  HttpError(int status, std::string_view name, const std::string& message)
      : std::runtime_error(message), status_(status), name_(name) {}
  /// Maps an error from the member to its status. `has_login` says whether the request carried credentials: without
  /// them, NoAuth gives 401 instead of 403.
  HttpError(Error error, bool has_login);

  int status() const { return status_; }
  Response response() const;

 private:
  int status_;
  std::string_view name_;
};

inline HttpError bad_request(const std::string& message) { return {400, name_of(Error::bad_arguments), message}; }
inline HttpError forbidden(const std::string& message) { return {403, "Forbidden", message}; }

/// Writes the status line and the headers. If there is no `length`, the body ends when the connection closes.
void write_head(Buffer& out, const Response& response, std::optional<std::size_t> length, bool keeps_alive);

}  // namespace rookery::http
