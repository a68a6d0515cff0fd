// The web page, whose files are built into the program.
#pragma once

#include <optional>
#include <string_view>

namespace rookery::http {

struct Asset {
  std::string_view type;  // for Content-Type
  std::string_view body;
};

// The file at a URL's path, given without its query: "/" is the page, and all that it loads is under "/page/".
std::optional<Asset> find_asset(std::string_view path);

}  // namespace rookery::http
