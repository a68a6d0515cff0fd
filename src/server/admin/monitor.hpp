#pragma once

#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "server/admin/member_view.hpp"

namespace rookery::admin {

struct Figure {
  std::string_view name;
  std::variant<std::uint64_t, double, std::string_view> value;
};

/// Returns the figures that `mntr` and /commands/monitor show, under ZooKeeper's names.
std::vector<Figure> monitor_figures(const MemberView& view);

}  // namespace rookery::admin
