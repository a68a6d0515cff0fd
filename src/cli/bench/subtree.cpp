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

/// Nodes come and go in multis, which on ZooKeeper takes a fraction of the time. These stay well below a request's
/// limit.
std::uint32_t nodes_per_multi(std::size_t bytes_each) {
  return static_cast<std::uint32_t>(std::clamp<std::size_t>((32 << 10) / bytes_each, 1, 100));
}

Error first_error_in(std::string_view multi_reply) {
  wire::Reader reader(multi_reply);
  for (auto part = reader.read<wire::MultiHeader>(); part.op == OpCode::error && !part.done;
       part = reader.read<wire::MultiHeader>()) {
    if (const auto error = reader.read<Error>(); error != Error::ok) return error;
  }
  return Error::ok;
}

/// A fixed number of requests on one connection.
class Job : public Traffic {
 public:
  using Send = std::function<void(std::size_t number)>;

  /// Returns the `node` of each multi that met a missing node.
  static std::vector<std::uint32_t> run(Pool& pool, Connection& connection, std::size_t count, const Send& send) {
    Job job(connection, count, send);
    pool.prompt(connection, job);
    pool.run(job, [&] { return job.next_ == count && connection.is_idle(); });
    return std::move(job.failed_);
  }

 private:
  Job(const Connection& connection, std::size_t count, const Send& send)
      : connection_(connection), count_(count), send_(send) {}

  void refill(Connection& connection) override {
    while (&connection == &connection_ && next_ < count_ && connection.has_room()) send_(next_++);
  }

  void on_reply(Connection& connection, const Request& request, Error error, std::string_view body) override {
    if (request.op == OpCode::multi && error == Error::ok) error = first_error_in(body);
    // After a failure or an interruption it is not known which nodes were made.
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

/// In multis, and then one by one where a multi has met a node that is missing.
void depopulate(Pool& pool, Connection& connection, Family& family) {
  const std::uint32_t step = nodes_per_multi(family.path(0).size());
  Buffer parts;
  const auto failed = Job::run(pool, connection, (family.size + step - 1) / step, [&](std::size_t number) {
    const auto first = static_cast<std::uint32_t>(number * step);
    parts.clear();
    for (std::uint32_t node = first; node < std::min(family.size, first + step); ++node) {
      wire::write(parts, wire::MultiHeader{OpCode::remove}, wire::VersionRequest{family.path(node)});
    }
    connection.send(OpCode::multi, first, wire::Raw{parts.view()}, wire::end_of_multi);
  });
  Job::run(pool, connection, failed.size() * step, [&](std::size_t number) {
    const auto node = static_cast<std::uint32_t>(failed[number / step] + number % step);
    connection.send(OpCode::remove, 0, wire::VersionRequest{family.path(node)});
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

Family::Family(std::string parent, std::size_t name_bytes, Digits digits)
    : parent_(std::move(parent)), path_(child_path(parent_, std::string(name_bytes, 'n'))), digits_(digits) {}

std::string_view Family::path(std::uint32_t number) {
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
      noise_(random_bytes(noise_cycle + value_bytes_)),
      acl_(wire::encode(open_acl())),
      root_(child_path(plan.parent, fmt::format("rookery-bench-{:08x}", std::random_device{}()))),
      base_(levels_below(root_, plan.levels)),
      data(base_ + "/data", hex_digits),
      listed(base_ + "/list", listed_name_bytes),
      created(base_ + "/new", hex_digits),
      queued(base_ + "/queue", 12, Family::Digits::sequence) {}

void Subtree::create_child(Connection& connection, Family& family) const {
  const std::uint32_t number = family.size++;
  connection.send(OpCode::create, number, creation(family.path(number), number));
}

std::vector<std::string_view> Subtree::folders() const {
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
  // Only a root that is known to be ours may be deleted later, so this one answer is always awaited.
  pool.set_interruptible(false);
  try {
    Job::run(pool, connection, 1, [&](std::size_t /*number*/) { create(root_); });
  } catch (const Failure& failure) {
    throw Failure(fmt::format("cannot make {}: {}", root_, failure.what()));
  }
  exists_ = true;
  pool.set_interruptible(true);

  const auto paths = folders();
  Job::run(pool, connection, paths.size(), [&](std::size_t number) { create(paths[number]); });
  populate(pool, connection, data, plan_.nodes);
  if (plan_.mix == Mix::mixed) populate(pool, connection, listed, listed_children);
}

void Subtree::populate(Pool& pool, Connection& connection, Family& family, std::uint32_t size) const {
  const std::uint32_t step = nodes_per_multi(family.path(0).size() + value_bytes_);
  Buffer parts;
  Job::run(pool, connection, (size + step - 1) / step, [&](std::size_t /*number*/) {
    if (step == 1) return create_child(connection, family);  // The value may leave no room for a multi around it.
    parts.clear();
    for (const std::uint32_t end = std::min(size, family.size + step); family.size < end; ++family.size) {
      wire::write(parts, wire::MultiHeader{OpCode::create}, creation(family.path(family.size), family.size));
    }
    connection.send(OpCode::multi, 0, wire::Raw{parts.view()}, wire::end_of_multi);
  });
}

void Subtree::remove(Pool& pool, Connection& connection) {
  for (Family* family : {&data, &listed, &created, &queued}) depopulate(pool, connection, *family);
  auto paths = folders();
  std::ranges::reverse(paths);
  paths.emplace_back(root_);
  Job::run(pool, connection, paths.size(),
           [&](std::size_t number) { connection.send(OpCode::remove, 0, wire::VersionRequest{paths[number]}); });
  exists_ = false;
}

}  // namespace rookery::bench
