#pragma once

// Converts Rookery's types to the JSON that both HTTP and the command line's --json use. docs/http.md shows the
// formats. Zxids and session ids are written as strings, because JavaScript rounds numbers above 2^53.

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

/// Converts text that a client chose. Bytes that are not valid UTF-8 become U+FFFD.
value text(std::string_view bytes);

/// A zxid becomes a decimal string.
value value_of(Zxid zxid);
/// A session id becomes a string such as "0x100a3f2c4e80001". The id 0, which means no session, becomes null.
value value_of(SessionId session);
object value_of(const Stat& stat);
object value_of(const Identity& identity);
object value_of(const AclEntry& entry);
array value_of(const Acl& acl);
object value_of(const Change& change, bool with_data);
object value_of(const Page::Child& child, const PageOptions& asked);

/// Sets the fields "data" and "encoding". The encoding is "utf8" if the bytes are valid UTF-8, and "base64" otherwise.
void put_data(object& into, std::string_view bytes);

/// Returns an object such as {"error": "NoNode", "message": "..."}.
object error_of(std::string_view name, std::string_view message);
inline object error_of(Error error, std::string_view message) { return error_of(rookery::name_of(error), message); }

/// "added", "removed", "data_changed" or "acl_changed".
std::string_view name_of(ChangeType type);

/// Parses an ACL in the format that `value_of` writes. Returns nullopt for any other format.
std::optional<Acl> parse_acl(const value& given);

}  // namespace rookery::json
