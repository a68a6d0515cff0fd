#pragma once

// In a large tree a request spends most of its time waiting for memory. Requests that have come together can wait
// together: each of these starts to fetch the nodes of the next `lookahead` of them.

#include <cstddef>
#include <string_view>

#include "member/state/batch.hpp"
#include "member/state/tree.hpp"

namespace rookery::member {

inline constexpr std::size_t lookahead = state::NodeIndex::most_prefetched;

/// `input` is a client's unchecked frames.
void prefetch_for_reads(const state::Tree& tree, std::string_view input);
void prefetch_for_writes(const state::Tree& tree, const state::Batch& batch);

}  // namespace rookery::member
