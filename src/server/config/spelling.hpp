#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rookery::config {

/// The key that `unknown` is most likely a slip for, or nothing if none is close. A name that ends in '*' stands for
/// a family of keys.
std::string nearest_key(std::string_view unknown, const std::vector<std::string_view>& names);

}  // namespace rookery::config
