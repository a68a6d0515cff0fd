#pragma once

// Converts the permissions of an ACL entry to and from letters, such as "cdrwa".

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rookery::json {

std::string permission_letters(std::int32_t permissions);

/// Returns nullopt if a letter is unknown.
std::optional<std::int32_t> parse_permissions(std::string_view text);

}  // namespace rookery::json
