#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/admin/subject.hpp"

namespace rookery::admin {

/// The JSON of ZooKeeper's /commands/NAME, or nothing for a name that Rookery does not have. Only `for_super_user`
/// does it list the clients.
std::optional<std::string> answer_command(const Subject& subject, std::string_view name, bool for_super_user = false);

}  // namespace rookery::admin
