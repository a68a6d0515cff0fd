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
  std::string path;  ///< Decoded, as are the parameters.
  Pairs parameters;
  Pairs headers;
  std::string body;
  bool keeps_alive = false;

  /// Empty if it is absent.
  std::string_view header(std::string_view name) const;
  bool is_read() const { return method == "GET" || method == "HEAD"; }
  bool has_type(std::string_view type) const;

  // Parameters. Each throws Refusal for a value of another kind.
  std::optional<std::string_view> text(std::string_view name) const;
  bool flag(std::string_view name) const { return choice(name, {"false", "true"}) == 1; }
  std::optional<std::int64_t> number(std::string_view name, std::int64_t least, std::int64_t most) const;
  /// Which of the words it is.
  std::optional<int> choice(std::string_view name, std::initializer_list<std::string_view> words) const;
};

bool equal_ignoring_case(std::string_view left, std::string_view right);
/// The pieces between separators, without the spaces around them.
std::vector<std::string_view> split(std::string_view text, char separator);

// These throw Refusal, which calls the value `name`.
std::int64_t as_number(std::string_view name, std::string_view text, std::int64_t least, std::int64_t most);
int as_choice(std::string_view name, std::string_view text, std::initializer_list<std::string_view> words);
std::string from_base64(std::string_view name, std::string_view text);

}  // namespace rookery::http
