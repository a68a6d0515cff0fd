#pragma once

#include <string_view>

namespace rookery {

/// Such a host says where to listen, and nothing about where to dial.
inline bool is_every_interface(std::string_view host) { return host.empty() || host == "0.0.0.0" || host == "::"; }

}  // namespace rookery
