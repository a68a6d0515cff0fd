// The web page, whose files are built into the program.
#pragma once

#include <optional>
#include <string_view>

namespace rookery::http {

struct Asset {
  std::string_view type;  // The value of Content-Type.
  std::string_view body;
};

// Returns the file at a URL's path, which must not include the query. "/" is the page itself, and its other files are
// under "/page/".
std::optional<Asset> find_asset(std::string_view path);

}  // namespace rookery::http
