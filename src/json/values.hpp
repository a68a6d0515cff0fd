#pragma once

// Rookery's types in JSON, as HTTP and the command line's --json both give them. docs/http.md shows the shapes.
// Numbers of 64 bits are strings, since JavaScript would round them.

#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/value.hpp>
#include <optional>
#include <string_view>

#include "rookery/error.hpp"
#include "rookery/operations.hpp"

namespace rookery::json {

using boost::json::array;
using boost::json::object;
using boost::json::value;

/// For names that clients chose. Bytes that are no UTF-8 become U+FFFD.
value text(std::string_view bytes);

/// In decimal.
value value_of(Zxid zxid);
/// Such as "0x100a3f2c4e80001"; null for no session.
value value_of(SessionId session);
object value_of(const Stat& stat);
object value_of(const Identity& identity);
array value_of(const Acl& acl);
object value_of(const Change& change, bool with_data);
object value_of(const Page::Child& child, const PageOptions& asked);

/// Sets "data" and "encoding", which is "utf8" if the bytes are that, and else "base64".
void put_data(object& into, std::string_view bytes);

/// {"error": "NoNode", "message": ...}
object error_of(std::string_view name, std::string_view message);
inline object error_of(Error error, std::string_view message) { return error_of(rookery::name_of(error), message); }

/// "added", "removed", "data_changed" or "acl_changed".
std::string_view name_of(ChangeType type);

/// Reads what `value_of` gives; empty for any other shape.
std::optional<Acl> parse_acl(const value& given);

}  // namespace rookery::json
