#pragma once

#include <string>

#include "server/admin/member_view.hpp"

namespace rookery::admin {

/// Returns the member's metrics in Prometheus's text format. They contain no path, address or other text from a client.
/// Call this only on the core thread.
std::string metrics_text(const MemberView& view);

}  // namespace rookery::admin
