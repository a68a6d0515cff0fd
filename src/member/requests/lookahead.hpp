#pragma once

// In a large tree, a request spends most of its time waiting for its node to arrive from memory. Those waits overlap if
// several nodes are prefetched at once. Each function here prefetches the nodes of the next `lookahead` requests.

#include <cstddef>
#include <string_view>

#include "member/state/batch.hpp"
#include "member/state/tree.hpp"

namespace rookery::member {

inline constexpr std::size_t lookahead = state::NodeIndex::most_prefetched;

/// `input` holds a client's frames, which may be incomplete or malformed.
void prefetch_for_reads(const state::Tree& tree, std::string_view input);
void prefetch_for_writes(const state::Tree& tree, const state::Batch& batch);

}  // namespace rookery::member
