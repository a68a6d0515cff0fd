#include "server/http/page/page.hpp"

#include <array>

namespace rookery::http {
namespace {

struct File {
  std::string_view path;
  Asset asset;
};

constexpr std::array files{
#include "page_files.inc"
};

}  // namespace

std::optional<Asset> find_asset(std::string_view path) {
  for (const File& file : files) {
    if (file.path == path) return file.asset;
  }
  return std::nullopt;
}

}  // namespace rookery::http
