#include "server/http/sliced_json.hpp"

#include <absl/strings/escaping.h>

#include <boost/json/serialize.hpp>
#include <boost/json/stream_parser.hpp>

#include "base/utf8.hpp"
#include "server/http/limits.hpp"

namespace rookery::http {
namespace {

static_assert(limits::http_piece_bytes % 3 == 0, "Base64 pads a piece whose size is not a multiple of three.");

std::string_view take(std::string_view& bytes, std::size_t size) {
  const std::string_view piece = bytes.substr(0, size);
  bytes.remove_prefix(piece.size());
  return piece;
}

/// Takes a piece that does not end inside a UTF-8 character, of which at most three bytes follow the first.
std::string_view take_characters(std::string_view& bytes) {
  const auto continues_character = [&](std::size_t at) { return at < bytes.size() && (bytes[at] & 0xc0) == 0x80; };
  std::size_t size = limits::http_piece_bytes;
  for (int extra = 0; extra < 3 && continues_character(size); ++extra) ++size;
  return take(bytes, size);
}

void append_escaped(std::string& text, std::string_view characters) {
  const std::string quoted = boost::json::serialize(boost::json::string_view(characters));
  text.append(quoted, 1, quoted.size() - 2);
}

void append_base64(std::string& text, std::string_view bytes) {
  text += absl::Base64Escape({bytes.data(), bytes.size()});
}

Coroutine<Done> append_with_large_data(Client& client, std::string& text, json::object& fields, std::string_view data) {
  const std::size_t held_before = client.gathered_bytes;
  client.gathered_bytes = held_before + data.size();
  co_await client.await_turn_to_convert();
  bool is_text = true;
  for (std::string_view rest = data; is_text && !rest.empty();) {
    is_text = is_utf8(take_characters(rest));
    co_await client.pause_if_due();
  }
  fields["encoding"] = is_text ? "utf8" : "base64";
  const JsonAround around(fields, "data");
  // This is enough for Base64 and for most texts, so that the string is not copied as it grows.
  text.reserve(text.size() + around.before.size() + data.size() + data.size() / 2 + around.after.size());
  text += around.before + '"';
  for (std::string_view rest = data; !rest.empty();) {
    if (is_text) {
      append_escaped(text, take_characters(rest));
    } else {
      append_base64(text, take(rest, limits::http_piece_bytes));
    }
    client.gathered_bytes = held_before + data.size() + text.size();
    co_await client.pause_if_due();
  }
  text += '"' + around.after;
  client.gathered_bytes = held_before;
  co_return Done{};
}

}  // namespace

JsonAround::JsonAround(const json::object& fields, std::string_view key) {
  ROOKERY_CHECK(fields.contains(key));
  std::string* text = &before;
  char separator = '{';
  for (const auto& field : fields) {
    *text += std::exchange(separator, ',') + boost::json::serialize(field.key()) + ':';
    if (std::string_view(field.key()) == key) {
      text = &after;
    } else {
      *text += serialize(field.value());
    }
  }
  after += '}';
}

Coroutine<Done> append_object(Client& client, std::string& text, json::object& fields, std::string_view data) {
  const bool has_data = fields.contains("data");
  if (has_data && data.size() > limits::http_piece_bytes) {
    co_await append_with_large_data(client, text, fields, data);
    co_return Done{};
  }
  if (has_data) json::put_data(fields, data);
  text += serialize(fields);
  co_await client.pause_if_due();
  co_return Done{};
}

Coroutine<json::value> parse_json(Client& client, std::string_view text) {
  boost::json::stream_parser parser;
  boost::json::error_code error;
  while (!text.empty() && !error) {
    parser.write(take(text, limits::http_piece_bytes), error);
    if (!text.empty()) co_await client.pause_if_due();
  }
  if (!error) parser.finish(error);
  if (error) co_return json::value();
  co_return parser.release();
}

}  // namespace rookery::http
