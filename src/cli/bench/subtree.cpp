#include "cli/bench/subtree.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "base/check.hpp"
#include "rookery/path.hpp"
#include "wire/multi.hpp"

namespace rookery::bench {
namespace {

using wire::OpCode;

constexpr std::size_t hex_digits = 8;
constexpr std::uint32_t listed_children = 100;
constexpr std::size_t listed_name_bytes = 50;

/// Nodes are created and deleted in multis, which is several times faster on ZooKeeper. A multi holds at most 100 nodes
/// and about 32 KiB, well below the size limit of a request.
std::uint32_t nodes_per_multi(std::size_t bytes_each) {
  return static_cast<std::uint32_t>(std::clamp<std::size_t>((32 << 10) / bytes_each, 1, 100));
}

/// Sends a fixed number of requests on one connection, and waits for their replies.
class RequestSeries : public Traffic {
 public:
  using Send = std::function<void(std::size_t number)>;

  /// Calls `send` with the numbers 0 to `count` - 1. Returns `Request::node` of each multi that failed with `no_node`.
  static std::vector<std::uint32_t> run(Pool& pool, Connection& connection, std::size_t count, const Send& send) {
    RequestSeries series(connection, count, send);
    pool.refill_and_flush(connection, series);
    pool.run(series, [&] { return series.next_ == count && connection.is_idle(); });
    return std::move(series.failed_);
  }

 private:
  RequestSeries(const Connection& connection, std::size_t count, const Send& send)
      : connection_(connection), count_(count), send_(send) {}

  void refill(Connection& connection) override {
    while (&connection == &connection_ && next_ < count_ && connection.has_room()) send_(next_++);
  }

  void on_reply(Connection& connection, const Request& request, Error error, std::string_view body) override {
    if (request.op == OpCode::multi && error == Error::ok) error = wire::failure_of_multi(body);
    // A delete may find its node missing, because after a failure or an interruption nobody knows which were created.
    if (error != Error::no_node || request.op == OpCode::create) {
      Traffic::on_reply(connection, request, error, body);
    } else if (request.op == OpCode::multi) {
      failed_.push_back(request.node);
    }
  }

  const Connection& connection_;
  std::size_t count_;
  std::size_t next_ = 0;
  const Send& send_;
  std::vector<std::uint32_t> failed_;
};

/// Deletes the nodes in multis. If a multi fails because a node is missing, its nodes are deleted one by one.
void remove_children(Pool& pool, Connection& connection, ChildSet& children) {
  const std::uint32_t step = nodes_per_multi(children.path(0).size());
  Buffer parts;
  const auto failed = RequestSeries::run(pool, connection, (children.size + step - 1) / step, [&](std::size_t number) {
    const auto first = static_cast<std::uint32_t>(number * step);
    parts.clear();
    for (std::uint32_t node = first; node < std::min(children.size, first + step); ++node) {
      wire::write(parts, wire::MultiHeader{OpCode::remove}, wire::VersionRequest{children.path(node)});
    }
    connection.send(OpCode::multi, first, wire::Raw{parts.view()}, wire::end_of_multi);
  });
  RequestSeries::run(pool, connection, failed.size() * step, [&](std::size_t number) {
    const auto node = static_cast<std::uint32_t>(failed[number / step] + number % step);
    connection.send(OpCode::remove, 0, wire::VersionRequest{children.path(node)});
  });
}

std::string random_bytes(std::size_t least) {
  std::mt19937_64 random(std::random_device{}());
  std::string bytes(least + sizeof(std::uint64_t), '\0');
  for (std::size_t at = 0; at < least; at += sizeof(std::uint64_t)) wire::store(&bytes[at], random());
  return bytes;
}

std::string levels_below(std::string path, int levels) {
  for (int level = 0; level < levels; ++level) path += "/level";
  return path;
}

}  // namespace

ChildSet::ChildSet(std::string parent, std::size_t name_bytes, Digits digits)
    : parent_(std::move(parent)), path_(child_path(parent_, std::string(name_bytes, 'n'))), digits_(digits) {}

std::string_view ChildSet::path(std::uint32_t number) {
  if (digits_ == Digits::sequence) [[unlikely]] {
    char* digit = path_.data() + path_.size();
    for (; digit > prefix().end(); number /= 10) *--digit = static_cast<char>('0' + number % 10);
    return path_;
  }
  // Each half-byte is spread over a byte and becomes a hex digit, all eight at once.
  constexpr std::uint64_t ones = 0x0101'0101'0101'0101;
  std::uint64_t digits = number;
  digits = (digits | digits << 16) & 0x0000'ffff'0000'ffff;
  digits = (digits | digits << 8) & 0x00ff'00ff'00ff'00ff;
  digits = (digits | digits << 4) & 0x0f * ones;
  const std::uint64_t letters = (digits + 6 * ones) >> 4 & ones;
  wire::store(&path_[path_.size() - hex_digits], digits + '0' * ones + letters * ('a' - '9' - 1));
  return path_;
}

Subtree::Subtree(const Plan& plan)
    : plan_(plan),
      value_bytes_(plan.value_bytes),
      random_bytes_(random_bytes(value_cycle_bytes + value_bytes_)),
      acl_(wire::encode(open_acl())),
      root_(child_path(plan.parent, fmt::format("rookery-bench-{:08x}", std::random_device{}()))),
      base_(levels_below(root_, plan.levels)),
      data(base_ + "/data", hex_digits),
      listed(base_ + "/list", listed_name_bytes),
      created(base_ + "/new", hex_digits),
      queued(base_ + "/queue", 12, ChildSet::Digits::sequence) {}

void Subtree::create_child(Connection& connection, ChildSet& children) const {
  const std::uint32_t number = children.size++;
  connection.send(OpCode::create, number, creation(children.path(number), number));
}

std::vector<std::string_view> Subtree::ancestors() const {
  std::vector<std::string_view> paths;
  for (std::size_t end = root_.size(); end < base_.size();) {
    end = base_.find('/', end + 1);
    paths.push_back(std::string_view(base_).substr(0, end));
  }
  paths.insert(paths.end(), {data.parent(), listed.parent(), created.parent(), queued.parent()});
  return paths;
}

void Subtree::make(Pool& pool, Connection& connection) {
  const auto create = [&](std::string_view path) {
    connection.send(OpCode::create, 0, wire::CreateRequest{path, "", acl()});
  };
  // The cleanup may delete the root only if this run created it, so wait for this reply even if the user interrupts.
  pool.set_interruptible(false);
  try {
    RequestSeries::run(pool, connection, 1, [&](std::size_t /*number*/) { create(root_); });
  } catch (const Failure& failure) {
    throw Failure(fmt::format("cannot make {}: {}", root_, failure.what()));
  }
  exists_ = true;
  pool.set_interruptible(true);

  const auto paths = ancestors();
  RequestSeries::run(pool, connection, paths.size(), [&](std::size_t number) { create(paths[number]); });
  create_children(pool, connection, data, plan_.nodes);
  if (plan_.mix == Mix::mixed) create_children(pool, connection, listed, listed_children);
}

void Subtree::create_children(Pool& pool, Connection& connection, ChildSet& children, std::uint32_t size) const {
  const std::uint32_t step = nodes_per_multi(children.path(0).size() + value_bytes_);
  Buffer parts;
  RequestSeries::run(pool, connection, (size + step - 1) / step, [&](std::size_t /*number*/) {
    if (step == 1) return create_child(connection, children);  // A large value may not fit into a multi.
    parts.clear();
    for (const std::uint32_t end = std::min(size, children.size + step); children.size < end; ++children.size) {
      wire::write(parts, wire::MultiHeader{OpCode::create}, creation(children.path(children.size), children.size));
    }
    connection.send(OpCode::multi, 0, wire::Raw{parts.view()}, wire::end_of_multi);
  });
}

void Subtree::remove(Pool& pool, Connection& connection) {
  for (ChildSet* children : {&data, &listed, &created, &queued}) remove_children(pool, connection, *children);
  auto paths = ancestors();
  std::ranges::reverse(paths);
  paths.emplace_back(root_);
  RequestSeries::run(pool, connection, paths.size(), [&](std::size_t number) {
    connection.send(OpCode::remove, 0, wire::VersionRequest{paths[number]});
  });
  exists_ = false;
}

}  // namespace rookery::bench
