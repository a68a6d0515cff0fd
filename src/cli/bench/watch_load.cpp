#include "cli/bench/fan_out.hpp"

namespace rookery::bench {
namespace {

using wire::OpCode;

/// Each watcher has one recursive watch on the parent of the nodes.
class EventLoad final : public FanOut {
 public:
  EventLoad(const Plan& plan, Pool& pool, Subtree& subtree)
      : FanOut(plan, pool, subtree, 2, [&](Connection& watcher) {
          send_sync(watcher);
          watcher.send(OpCode::add_watch, 0,
                       wire::AddWatchRequest{subtree.data.parent(), wire::AddWatchMode::recursive});
        }) {}

 private:
  void on_event(Connection& connection, std::string_view body) override {
    const auto write = match_write(connection, &Write::event, body);
    if (write) finish_write(connection);
  }
};

/// Each watcher has a one-shot watch on every node. After an event it reads the node, which sets the watch again. The
/// writer is never further ahead than the number of nodes, so every watch is back before its node is written again.
class RereadLoad final : public FanOut {
 public:
  RereadLoad(const Plan& plan, Pool& pool, Subtree& subtree)
      : FanOut(plan, pool, subtree, plan.nodes + 1, [&](Connection& watcher) {
          send_sync(watcher);
          for (std::uint32_t node = 0; node < subtree.data.size; ++node) {
            watcher.send(OpCode::get_data, 0, wire::ReadRequest{subtree.data.path(node), true});
          }
        }) {}

 private:
  void on_event(Connection& connection, std::string_view body) override {
    const auto number = match_write(connection, &Write::event, body);
    if (number) {
      connection.send(OpCode::get_data, static_cast<std::uint32_t>(*number),
                      wire::ReadRequest{write_numbered(*number).path, true});
    }
  }

  void on_reply(Connection& connection, const Request& request, Error error, std::string_view body) override {
    Traffic::on_reply(connection, request, error, body);
    if (!is_watcher(connection)) return;
    if (wire::Reader(body).read<std::string_view>() != subtree_.value(request.node)) {
      note_fault(connection, "sent a reply with the wrong contents");
    }
    finish_write(connection);
  }
};

}  // namespace

std::unique_ptr<Load> Load::open_watches(const Plan& plan, Pool& pool, Subtree& subtree) {
  if (plan.mix == Mix::rereads) return std::make_unique<RereadLoad>(plan, pool, subtree);
  return std::make_unique<EventLoad>(plan, pool, subtree);
}

}  // namespace rookery::bench
