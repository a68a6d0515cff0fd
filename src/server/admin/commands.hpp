#pragma once

#include <memory>
#include <string_view>

#include "server/admin/member_view.hpp"

namespace rookery::admin {

/// Returns the JSON answer to ZooKeeper's /commands/NAME, or null if Rookery does not have that command. The answer
/// lists the connected clients only if `for_super_user` is set.
std::unique_ptr<member::WordAnswer> answer_command(const MemberView& view, std::string_view name,
                                                   bool for_super_user = false);

}  // namespace rookery::admin
