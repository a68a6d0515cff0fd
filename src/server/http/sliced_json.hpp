#pragma once

// Converts to and from JSON in short steps, so that a large value or a long list does not hold up other clients.

#include <span>
#include <string>
#include <string_view>

#include "json/values.hpp"
#include "server/http/client.hpp"

namespace rookery::http {

/// The text of a JSON object, without the value of one field. The caller writes that value in steps.
struct JsonAround {
  JsonAround(const json::object& fields, std::string_view key);

  std::string before;
  std::string after;
};

/// Appends the object to `text`. If the object has a field "data", this fills in that field and "encoding" from `data`,
/// as json::put_data does.
Coroutine<Done> append_object(Client& client, std::string& text, json::object& fields, std::string_view data = {});

/// Returns the text of `fields`, in which the value of `key` is an array of `items`. `append_item` is a coroutine that
/// appends one item to the text.
template <class Items, class Append>
Coroutine<std::string> with_array(Client& client, const json::object& fields, std::string_view key, Items& items,
                                  const Append& append_item) {
  const JsonAround around(fields, key);
  std::string text = around.before + '[';
  for (auto& item : items) {
    if (text.size() > around.before.size() + 1) text += ',';
    client.gathered_bytes = text.size();
    co_await append_item(client, text, item);
  }
  text += ']' + around.after;
  co_return text;
}

/// Returns null if `text` is not JSON.
Coroutine<json::value> parse_json(Client& client, std::string_view text);

}  // namespace rookery::http
