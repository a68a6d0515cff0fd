#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/admin/member_view.hpp"

namespace rookery::admin {

/// Returns the JSON answer to ZooKeeper's /commands/NAME, or nullopt if Rookery does not have that command. The answer
/// lists the connected clients only if `for_super_user` is set.
std::optional<std::string> answer_command(const MemberView& view, std::string_view name, bool for_super_user = false);

}  // namespace rookery::admin
