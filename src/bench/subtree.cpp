#include "bench/subtree.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <random>

#include "base/check.hpp"
#include "rookery/path.hpp"

namespace rookery::bench {
namespace {

constexpr std::size_t number_digits = 8;

/// A fixed number of requests on one connection.
class Job : public Traffic {
 public:
  using Send = std::function<void(std::uint32_t number)>;

  static void run(Pool& pool, Connection& connection, std::uint32_t count, const Send& send) {
    Job job(connection, count, send);
    pool.prompt(connection, job);
    pool.run(job, [&] { return job.next_ == count && connection.is_idle(); });
  }

 private:
  Job(const Connection& connection, std::uint32_t count, const Send& send)
      : connection_(connection), count_(count), send_(send) {}

  void refill(Connection& connection) override {
    while (&connection == &connection_ && next_ < count_ && connection.has_room()) send_(next_++);
  }

  void on_reply(Connection& connection, const Request& request, Error error, std::string_view body) override {
    // After a failure or an interruption it is not known which nodes were made.
    if (request.op != wire::OpCode::remove || error != Error::no_node) {
      Traffic::on_reply(connection, request, error, body);
    }
  }

  const Connection& connection_;
  std::uint32_t count_;
  std::uint32_t next_ = 0;
  const Send& send_;
};

std::string random_bytes(std::size_t least) {
  std::mt19937_64 random(std::random_device{}());
  std::string bytes(least + sizeof(std::uint64_t), '\0');
  for (std::size_t at = 0; at < least; at += sizeof(std::uint64_t)) wire::store(&bytes[at], random());
  return bytes;
}

}  // namespace

Family::Family(std::string parent, std::size_t name_bytes)
    : parent_(std::move(parent)), path_(child_path(parent_, std::string(name_bytes, 'n'))) {}

std::string_view Family::path(std::uint32_t number) {
  // Each half-byte is spread over a byte and becomes a hex digit, all eight at once.
  constexpr std::uint64_t ones = 0x0101'0101'0101'0101;
  std::uint64_t digits = number;
  digits = (digits | digits << 16) & 0x0000'ffff'0000'ffff;
  digits = (digits | digits << 8) & 0x00ff'00ff'00ff'00ff;
  digits = (digits | digits << 4) & 0x0f * ones;
  const std::uint64_t letters = (digits + 6 * ones) >> 4 & ones;
  wire::store(&path_[path_.size() - number_digits], digits + '0' * ones + letters * ('a' - '9' - 1));
  return path_;
}

Subtree::Subtree(const Plan& plan)
    : plan_(plan),
      value_bytes_(plan.value_bytes),
      noise_(random_bytes(noise_cycle + value_bytes_)),
      acl_(wire::encode(open_acl())),
      root_(child_path(plan.parent, fmt::format("rookery-bench-{:08x}", std::random_device{}()))),
      data(root_ + "/data", number_digits),
      listed(root_ + "/list", listed_name_bytes),
      created(root_ + "/new", number_digits) {}

void Subtree::create(Connection& connection, std::uint32_t number, std::string_view path, std::string_view bytes) {
  connection.send(wire::OpCode::create, number, wire::CreateRequest{path, bytes, wire::AclList(acl_)});
}

void Subtree::create_child(Connection& connection, Family& family) {
  const std::uint32_t number = family.size++;
  create(connection, number, family.path(number), &family == &listed ? "" : value(number));
}

void Subtree::make(Pool& pool, Connection& connection) {
  // Only a root that is known to be ours may be deleted later, so this one answer is always awaited.
  pool.set_interruptible(false);
  try {
    Job::run(pool, connection, 1, [&](std::uint32_t /*number*/) { create(connection, 0, root_, ""); });
  } catch (const Failure& failure) {
    throw Failure(fmt::format("cannot make {}: {}", root_, failure.what()));
  }
  exists_ = true;
  pool.set_interruptible(true);

  const std::array parents{data.parent(), listed.parent(), created.parent()};
  Job::run(pool, connection, parents.size(), [&](std::uint32_t number) { create(connection, 0, parents[number], ""); });
  Job::run(pool, connection, plan_.nodes, [&](std::uint32_t /*number*/) { create_child(connection, data); });
  if (plan_.mix == Mix::mixed) {
    Job::run(pool, connection, listed_children, [&](std::uint32_t /*number*/) { create_child(connection, listed); });
  }
}

void Subtree::remove(Pool& pool, Connection& connection) {
  const auto send = [&](std::string_view path) {
    connection.send(wire::OpCode::remove, 0, wire::VersionRequest{path});
  };
  for (Family* family : {&data, &listed, &created}) {
    Job::run(pool, connection, family->size, [&](std::uint32_t number) { send(family->path(number)); });
    Job::run(pool, connection, 1, [&](std::uint32_t /*number*/) { send(family->parent()); });
  }
  Job::run(pool, connection, 1, [&](std::uint32_t /*number*/) { send(root_); });
  exists_ = false;
}

}  // namespace rookery::bench
