#pragma once

// Include libraft only through this header. raft.h is not valid C++: it has no extern "C", and its static assertions
// define types inside sizeof. The standard headers that raft.h needs come first, so that they see the real keyword.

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

// An entry's kind is stored and sent as libraft's number for it.
static_assert(static_cast<int>(EntryKind::command) == RAFT_COMMAND);
static_assert(static_cast<int>(EntryKind::barrier) == RAFT_BARRIER);
static_assert(static_cast<int>(EntryKind::membership) == RAFT_CHANGE);

/// The caller must either free the result with `raft_configuration_close`, or pass it to libraft in an event.
inline raft_configuration decode_configuration(std::string_view encoded) {
  raft_configuration configuration{};
  const raft_buffer buffer{const_cast<char*>(encoded.data()), encoded.size()};
  ROOKERY_CHECK(raft_configuration_decode(&buffer, &configuration) == 0);
  return configuration;
}

/// The result points to the entry's payload, which libraft only reads. `batch` must not be null. For an entry that came
/// in a message, `batch` will be freed and so must come from `raft_malloc`. For any other entry, any pointer will do.
inline raft_entry to_raft(const LogEntry& entry, void* batch) {
  raft_buffer payload{};
  if (entry.payload) payload = {const_cast<char*>(entry.payload->data()), entry.payload->size()};
  return {entry.term, static_cast<raft_entry_type>(entry.kind), payload, batch};
}

}  // namespace rookery::replica
