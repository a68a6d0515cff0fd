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
  std::string headers;  ///< Whole lines.

  Response&& with(std::string_view name, std::string_view value) &&;
};

inline Response json_response(std::string text, int status = 200) {
  return {status, json_type, std::move(text += '\n')};
}

/// Thrown to answer with an error.
class Refusal : public std::runtime_error {
 public:
  /// `name` must be a constant.
  Refusal(int status, std::string_view name, const std::string& message)
      : std::runtime_error(message), status_(status), name_(name) {}
  /// `has_login` says whether the request tried to say who it is from.
  Refusal(Error error, bool has_login);

  int status() const { return status_; }
  Response response() const;

 private:
  int status_;
  std::string_view name_;
};

inline Refusal bad_request(const std::string& message) { return {400, name_of(Error::bad_arguments), message}; }
inline Refusal forbidden(const std::string& message) { return {403, "Forbidden", message}; }

/// All but the body. Without a `length`, the body ends with the connection.
void write_head(Buffer& out, const Response& response, std::optional<std::size_t> length, bool keeps_alive);

}  // namespace rookery::http
