#pragma once

// Runs a multi as one transaction with one zxid.

#include <string_view>

#include "base/buffer.hpp"
#include "member/state/writes.hpp"

namespace rookery::state {

/// Applies all parts of the well-formed `request`, or none of them. Either way, the reply has a result for each part.
void run_multi(const WriteContext& context, std::string_view request, Buffer& reply);

}  // namespace rookery::state
