#pragma once

#include <string_view>

#include "core/settings.hpp"
#include "state/acl.hpp"
#include "wire/records.hpp"

namespace rookery::core {

/// Adds the identities that an auth packet proves. False if it proves none, or there is no room for more.
bool log_in(state::Caller& caller, const wire::AuthRequest& request, const Settings& settings);

}  // namespace rookery::core
