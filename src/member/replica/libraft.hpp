#pragma once

// raft.h is not valid C++: it has no extern "C", and its assertions define types inside sizeof.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string_view>

#include "base/check.hpp"
#include "base/durable.hpp"

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wkeyword-macro"
#endif
#define static_assert(...) static_assert(true)
extern "C" {
#include <raft.h>
}
#undef static_assert
#ifdef __clang__
#pragma clang diagnostic pop
#endif

static_assert(RAFT_VERSION_NUMBER == 2201,
              "The driver is written for the faults and ownership rules of libraft 0.22.1.");

namespace rookery::replica {

/// The caller owns the result, or hands it to libraft.
inline raft_configuration decode_configuration(std::string_view encoded) {
  raft_configuration configuration{};
  const raft_buffer buffer{const_cast<char*>(encoded.data()), encoded.size()};
  ROOKERY_CHECK(raft_configuration_decode(&buffer, &configuration) == 0);
  return configuration;
}

/// libraft only reads the payload. `batch` must not be null, and is freed if the entry came in a message.
inline raft_entry to_raft(const LogEntry& entry, void* batch) {
  raft_buffer payload{};
  if (entry.payload) payload = {const_cast<char*>(entry.payload->data()), entry.payload->size()};
  return {entry.term, static_cast<raft_entry_type>(entry.kind), payload, batch};
}

}  // namespace rookery::replica
