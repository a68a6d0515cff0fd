#pragma once

// An ACL entry's permissions as letters, such as "cdrwa".

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rookery::json {

std::string permission_letters(std::int32_t permissions);

/// Empty if a letter is unknown.
std::optional<std::int32_t> parse_permissions(std::string_view text);

}  // namespace rookery::json
