#include "bench/load.hpp"

#include <algorithm>
#include <bit>

#include "bench/group.hpp"

namespace rookery::bench {
namespace {

using wire::OpCode;

/// Keeps each connection's pipeline full of requests.
class RequestLoad final : public Load {
 public:
  RequestLoad(const Plan& plan, Pool& pool, Subtree& subtree)
      : mix_(plan.mix),
        pool_(pool),
        subtree_(subtree),
        clients_(pool, plan.connections, plan.depth, send_sync),
        to_delete_(plan.connections) {}

  void start() override {
    for (Connection* client : clients_.members()) pool_.prompt(*client, *this);
  }
  bool is_drained() const override { return pool_.is_idle(); }

 private:
  [[gnu::flatten]] void refill(Connection& connection) override {
    if (is_stopped() || !clients_.has(connection)) return;
    while (connection.has_room()) {
      switch (next_operation()) {
        case OpCode::get_data: {
          const std::uint32_t node = random_below(subtree_.data.size);
          connection.send(OpCode::get_data, node, wire::ReadRequest{subtree_.data.path(node)});
          break;
        }
        case OpCode::set_data: {
          const std::uint32_t node = random_below(subtree_.data.size);
          connection.send(OpCode::set_data, node,
                          wire::SetDataRequest{subtree_.data.path(node), subtree_.value(++sets_)});
          break;
        }
        case OpCode::get_children:
          connection.send(OpCode::get_children, 0, wire::ReadRequest{subtree_.listed.parent()});
          break;
        default:
          create_or_delete(connection);
      }
    }
  }

  OpCode next_operation() {
    if (mix_ == Mix::get) return OpCode::get_data;
    if (mix_ == Mix::set) return OpCode::set_data;
    if (mix_ == Mix::create) return OpCode::create;
    const std::uint32_t percent = random_below(100);
    if (percent < 90) return percent < 45 ? OpCode::get_data : OpCode::get_children;
    return percent < 98 ? OpCode::set_data : OpCode::create;
  }

  /// In the mix a connection deletes what it created last, which the order of its requests makes safe.
  void create_or_delete(Connection& connection) {
    std::optional<std::uint32_t>& own = to_delete_[clients_.place_of(connection)];
    if (own) {
      connection.send(OpCode::remove, *own, wire::VersionRequest{subtree_.created.path(*own)});
      own.reset();
    } else {
      if (mix_ == Mix::mixed) own = subtree_.created.size;
      subtree_.create_child(connection, subtree_.created);
    }
  }

  void on_reply(Connection& connection, const Request& request, Error error, std::string_view body) override {
    latencies.add(connection.now() - request.sent);
    if (error != Error::ok) [[unlikely]] {
      Traffic::on_reply(connection, request, error, body);
    } else if (!is_right(request, body)) [[unlikely]] {
      note_fault(connection, "sent a reply with the wrong contents");
    }
  }

  [[gnu::flatten]] bool is_right(const Request& request, std::string_view body) {
    wire::Reader reader(body);
    const std::string_view value = subtree_.value(request.node);
    switch (request.op) {
      case OpCode::get_data: {
        // In the mix other connections set the node too, so that only the length is known.
        const auto data = reader.read<std::string_view>();
        return (mix_ == Mix::get ? data == value : data.size() == value.size()) &&
               reader.rest().size() == wire::stat_bytes;
      }
      case OpCode::set_data: {
        const auto stat = reader.read<Stat>();
        return reader.ok() && stat.data_length == std::ssize(value);
      }
      case OpCode::get_children:
        return reader.read<std::uint32_t>() == Subtree::listed_children &&
               reader.rest().size() == Subtree::listed_children * (wire::length_bytes + Subtree::listed_name_bytes);
      case OpCode::create:
        return reader.read<std::string_view>() == subtree_.created.path(request.node);
      default:
        return body.empty();
    }
  }

  /// A linear congruential generator, whose top bits are good enough to pick nodes.
  std::uint32_t random_below(std::uint32_t bound) {
    random_ = random_ * 6'364'136'223'846'793'005U + 1;
    return static_cast<std::uint32_t>((random_ >> 32) * bound >> 32);
  }

  Mix mix_;
  Pool& pool_;
  Subtree& subtree_;
  Group clients_;
  std::vector<std::optional<std::uint32_t>> to_delete_;
  std::uint64_t random_ = 1;
  std::uint32_t sets_ = 0;
};

/// Sets the nodes in turn under recursive watchers, never far ahead of the slowest: a server may drop a watcher that
/// falls behind, and one that does not would be measured by the size of its queues.
class EventLoad final : public Load {
 public:
  EventLoad(const Plan& plan, Pool& pool, Subtree& subtree)
      : depth_(plan.depth),
        pool_(pool),
        subtree_(subtree),
        writer_(*Group(pool, 1, plan.depth, send_sync).members().front()),
        watchers_(pool, plan.watchers, 2,
                  [&](Connection& watcher) {
                    send_sync(watcher);
                    watcher.send(OpCode::add_watch, 0,
                                 wire::AddWatchRequest{subtree.data.parent(), wire::AddWatchMode::recursive});
                  }),
        heard_(plan.watchers),
        writes_(std::bit_ceil(depth_)) {}

  void start() override { advance(); }
  void advance() override {
    slowest_ = std::ranges::min(heard_);
    pool_.prompt(writer_, *this);
  }
  bool is_drained() const override { return pool_.is_idle() && std::ranges::min(heard_) == written_; }

 private:
  struct Write {
    Instant sent;
    std::string event;  ///< As every watcher must receive it.
  };

  Write& write_numbered(std::uint64_t number) { return writes_[number & (writes_.size() - 1)]; }

  void refill(Connection& connection) override {
    if (is_stopped() || &connection != &writer_) return;
    for (; written_ - slowest_ < depth_ && writer_.has_room(); ++written_) {
      const std::string_view path = subtree_.data.path(static_cast<std::uint32_t>(written_ % subtree_.data.size));
      writer_.send(OpCode::set_data, 0,
                   wire::SetDataRequest{path, subtree_.value(static_cast<std::uint32_t>(written_))});
      const wire::WatchEvent event{.type = EventType::data_changed, .path = path};
      Write& write = write_numbered(written_);
      write.sent = writer_.now();
      write.event.resize(wire::encoded_size(event));
      wire::fill(write.event.data(), event);
    }
  }

  void on_event(Connection& connection, std::string_view body) override {
    if (!watchers_.has(connection)) return note_fault(connection, "sent an event to a client without a watch");
    std::uint64_t& heard = heard_[watchers_.place_of(connection)];
    const Write& write = write_numbered(heard);
    if (heard == written_ || body != write.event) [[unlikely]] {
      return note_fault(connection, "sent a watcher an event that is not the next one");
    }
    ++heard;
    latencies.add(connection.now() - write.sent);
  }

  std::size_t depth_;
  Pool& pool_;
  Subtree& subtree_;
  Connection& writer_;
  Group watchers_;
  std::vector<std::uint64_t> heard_;  ///< The number of events that each watcher has had.
  std::vector<Write> writes_;         ///< A ring of those that some watcher still lacks.
  std::uint64_t written_ = 0;
  std::uint64_t slowest_ = 0;
};

}  // namespace

std::unique_ptr<Load> Load::open(const Plan& plan, Pool& pool, Subtree& subtree) {
  if (plan.mix == Mix::stream) return open_streams(plan, pool, subtree);
  if (plan.mix == Mix::events) return std::make_unique<EventLoad>(plan, pool, subtree);
  return std::make_unique<RequestLoad>(plan, pool, subtree);
}

}  // namespace rookery::bench
