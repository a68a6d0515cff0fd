#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rookery::http {

struct Request {
  using Pairs = std::vector<std::pair<std::string, std::string>>;

  std::string method;
  std::string path;  ///< Percent-decoded, as are the parameters.
  Pairs parameters;
  Pairs headers;
  std::string body;
  bool keeps_alive = false;

  /// Returns the value of a header, or an empty string if the header is absent.
  std::string_view header(std::string_view name) const;
  bool is_read() const { return method == "GET" || method == "HEAD"; }
  bool has_type(std::string_view type) const;

  // These read a query parameter. They throw HttpError if its value is not of the expected type.
  std::optional<std::string_view> text(std::string_view name) const;
  bool flag(std::string_view name) const { return choice(name, {"false", "true"}) == 1; }
  std::optional<std::int64_t> number(std::string_view name, std::int64_t least, std::int64_t most) const;
  /// Returns the index of the parameter's value in `words`.
  std::optional<int> choice(std::string_view name, std::initializer_list<std::string_view> words) const;
};

bool equal_ignoring_case(std::string_view left, std::string_view right);
/// Splits `text` at each separator, and trims whitespace from the pieces.
std::vector<std::string_view> split(std::string_view text, char separator);

// These throw HttpError if `text` is invalid. `name` is what the error message calls the value.
std::int64_t as_number(std::string_view name, std::string_view text, std::int64_t least, std::int64_t most);
int as_choice(std::string_view name, std::string_view text, std::initializer_list<std::string_view> words);
std::string from_base64(std::string_view name, std::string_view text);

}  // namespace rookery::http
