#pragma once

// The value of a property as a number, a switch and so on. What does not fit is a Failure that says where and why.

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/config/properties.hpp"

namespace rookery::config {

/// A message about a property: its place, its key and its value unless that is a secret, and then `remark`.
std::string about(const Property& property, std::string_view remark);

[[noreturn]] void reject(const Property& property, std::string_view reason);

/// Decimal, or hexadecimal after "0x".
std::optional<std::int64_t> parse_number(std::string_view text, std::int64_t least, std::int64_t most);

std::int64_t as_number(const Property& property, std::int64_t least,
                       std::int64_t most = std::numeric_limits<std::int32_t>::max());

/// ZooKeeper has some switches that take "yes" and "no" in place of "true" and "false".
bool as_switch(const Property& property, std::string_view on = "true", std::string_view off = "false");

/// The trimmed pieces between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);

std::string lower_case(std::string_view text);

/// An IPv6 address may stand in brackets.
std::string without_brackets(std::string_view host);

}  // namespace rookery::config
