#pragma once

// Converts the value of a property to a number, a boolean and so on. A bad value throws a Failure that says where the
// property was set and what was expected.

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/config/properties.hpp"

namespace rookery::config {

/// Formats a message such as "zoo.cfg:12: KEY=VALUE: REMARK". The value of a password or digest is hidden.
std::string message_about(const Property& property, std::string_view remark);

[[noreturn]] void reject(const Property& property, std::string_view reason);

/// Parses a decimal number, or a hexadecimal one after "0x". Returns nullopt if it is malformed or out of range.
std::optional<std::int64_t> parse_number(std::string_view text, std::int64_t least, std::int64_t most);

std::int64_t as_number(const Property& property, std::int64_t least,
                       std::int64_t most = std::numeric_limits<std::int32_t>::max());

/// Parses a boolean. `on` and `off` can be changed because some of ZooKeeper's keys take "yes" and "no".
bool as_switch(const Property& property, std::string_view on = "true", std::string_view off = "false");

/// Splits `text` at each separator and trims the pieces. Empty pieces are kept.
std::vector<std::string_view> split(std::string_view text, char separator);

std::string lower_case(std::string_view text);

/// Strips the brackets that may surround an IPv6 address.
std::string without_brackets(std::string_view host);

}  // namespace rookery::config
