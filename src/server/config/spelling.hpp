#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rookery::config {

/// Returns the known key that `unknown` is most likely a misspelling of, or an empty string if none is close. A name
/// that ends in '*' stands for all keys with that prefix.
std::string nearest_key(std::string_view unknown, const std::vector<std::string_view>& names);

}  // namespace rookery::config
