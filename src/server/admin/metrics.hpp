#pragma once

#include <string>

#include "server/admin/subject.hpp"

namespace rookery::admin {

/// The member's metrics in Prometheus's text format. They hold no path, address or other text of a client's.
/// Must be called on the core loop's thread.
std::string metrics_text(const Subject& subject);

}  // namespace rookery::admin
