#include "member/requests/lookahead.hpp"

#include <absl/container/inlined_vector.h>

#include "wire/frame.hpp"
#include "wire/operations.hpp"

namespace rookery::member {
namespace {

/// A tree with fewer nodes stays in the processor's caches, so prefetching would gain nothing.
constexpr std::size_t least_nodes = 50'000;

using Paths = absl::InlinedVector<std::string_view, lookahead>;

void add_path(Paths& paths, wire::Kind wanted, wire::OpCode op, std::string_view body) {
  const wire::Operation& operation = wire::describe(op);
  if (operation.kind == wanted && operation.starts_with_path) paths.push_back(wire::path_of(op, body));
}

}  // namespace

void prefetch_for_reads(const state::Tree& tree, std::string_view input) {
  if (tree.node_count() < least_nodes) return;
  Paths paths;
  for (std::size_t seen = 0; seen < lookahead; ++seen) {
    const wire::Frame frame = wire::peek_frame(input, input.size());
    if (frame.status != wire::Frame::Status::whole) break;
    wire::Reader reader(frame.body);
    const auto header = reader.read<wire::RequestHeader>();
    add_path(paths, wire::Kind::read, header.op, reader.rest());
    input.remove_prefix(frame.size);
  }
  if (paths.size() > 1) tree.prefetch(paths);
}

void prefetch_for_writes(const state::Tree& tree, const state::Batch& batch) {
  if (tree.node_count() < least_nodes) return;
  Paths paths;
  wire::Reader commands(batch.unread());
  for (std::size_t seen = 0; seen < lookahead && !commands.rest().empty(); ++seen) {
    const auto command = commands.read<state::Command>();
    add_path(paths, wire::Kind::write, command.op, command.body);
  }
  if (paths.size() > 1) tree.prefetch(paths);
}

}  // namespace rookery::member
