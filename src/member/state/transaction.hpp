#pragma once

// Runs a client's write, or a multi of writes, as one transaction with one zxid.

#include <vector>

#include "base/buffer.hpp"
#include "member/state/writes.hpp"
#include "wire/multi.hpp"

namespace rookery::state {

/// Calls the handler of the operation, and returns the handler's result.
Error run_write(const WriteContext& context, const wire::Operation& operation, Buffer& reply);

/// Applies all of the parts or none of them. Either way, the reply has a result for each part.
void run_multi(const WriteContext& context, const std::vector<wire::Operation>& parts, Buffer& reply);

}  // namespace rookery::state
