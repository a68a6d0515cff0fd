#include "member/requests/lookahead.hpp"

#include <absl/container/inlined_vector.h>

#include "wire/frame.hpp"

namespace rookery::member {
namespace {

using wire::OpCode;

/// A smaller tree stays in the processor's caches.
constexpr std::size_t least_nodes = 50'000;

using Paths = absl::InlinedVector<std::string_view, lookahead>;

std::string_view path_in(std::string_view body) { return wire::Reader(body).read<std::string_view>(); }

}  // namespace

void prefetch_for_reads(const state::Tree& tree, std::string_view input) {
  if (tree.node_count() < least_nodes) return;
  Paths paths;
  for (std::size_t seen = 0; seen < lookahead; ++seen) {
    const wire::Frame frame = wire::peek_frame(input, input.size());
    if (frame.status != wire::Frame::Status::whole) break;
    wire::Reader reader(frame.body);
    const OpCode op = reader.read<wire::RequestHeader>().op;
    if (op == OpCode::get_data || op == OpCode::exists || op == OpCode::get_children || op == OpCode::get_children2)
      paths.push_back(path_in(reader.rest()));
    input.remove_prefix(frame.size);
  }
  if (paths.size() > 1) tree.prefetch(paths);
}

void prefetch_for_writes(const state::Tree& tree, const state::Batch& batch) {
  if (tree.node_count() < least_nodes) return;
  Paths paths;
  wire::Reader commands(batch.unread());
  for (std::size_t seen = 0; seen < lookahead && !commands.rest().empty(); ++seen) {
    const auto [caller, op, body, made_at] = commands.read<state::Command>();
    if (op == OpCode::set_data || op == OpCode::remove || op == OpCode::create || op == OpCode::create2)
      paths.push_back(path_in(body));
  }
  if (paths.size() > 1) tree.prefetch(paths);
}

}  // namespace rookery::member
