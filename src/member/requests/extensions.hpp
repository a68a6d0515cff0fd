#pragma once

// The handlers and costs of the reads that only Rookery has: streams, pages of children, and a lock's predecessor.

#include "member/requests/read_context.hpp"
#include "wire/extension.pb.h"

namespace rookery::member::reads {

Error open_stream(const ReadContext& context, const wire::pb::OpenStream& request);
Error grant_credit(const ReadContext& context, const wire::pb::GrantCredit& request);
Error close_stream(const ReadContext& context, const wire::pb::CloseStream& request);

Error list_page(const ReadContext& context, const wire::pb::ListPage& request);
std::size_t page_reply(const CostContext& context, const wire::pb::ListPage& request);

Error watch_predecessor(const ReadContext& context, const wire::pb::WatchPredecessor& request);
/// The first search in a directory needs an index of its children. This builds a slice of that index for the request
/// in `body`, and returns true once the request can be answered without a long step.
bool index_siblings(const state::Tree& tree, const state::Caller& caller, std::string_view body);
std::size_t predecessor_search(const CostContext& context, const wire::pb::WatchPredecessor& request);

}  // namespace rookery::member::reads
