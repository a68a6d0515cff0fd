#include "server/config/spelling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "server/config/values.hpp"

namespace rookery::config {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char character : from) {
    std::size_t diagonal = row[0];
    ++row[0];
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced = diagonal + (character == to[at - 1] ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string nearest_key(std::string_view unknown, const std::vector<std::string_view>& names) {
  std::string nearest;
  std::size_t best = 8;
  for (const std::string_view name : names) {
    // For a family of keys, only the prefix is compared. The user chooses the rest, such as the 1 in server.1.
    const bool family = name.ends_with('*');
    const std::string_view known = name.substr(0, name.find_last_not_of(".*") + 1);
    const std::string_view given = family ? unknown.substr(0, unknown.find('.')) : unknown;
    const std::size_t too_far = std::min(best, known.size() / 3 + 1);
    if (std::max(known.size(), given.size()) - std::min(known.size(), given.size()) >= too_far) continue;
    const std::size_t distance = edit_distance(lower_case(given), lower_case(known));
    if (distance < too_far && given != known) {
      best = distance;
      nearest = fmt::format("{}{}", known, unknown.substr(given.size()));
    }
  }
  return nearest;
}

}  // namespace rookery::config
