#include "rookery/recipes/counter.hpp"

#include <algorithm>
#include <boost/endian/buffers.hpp>
#include <functional>
#include <random>

#include "nodes.hpp"
#include "protected_node.hpp"

namespace rookery::recipes {
namespace {

using Value = Counter::Value;
using Stored = boost::endian::big_int64_buf_t;
/// Computes the value to store from the current value, or returns an error to leave the counter unchanged.
using Rule = std::function<Outcome<Value>(Value)>;

std::string encode(Value value) {
  const Stored stored(value);
  return {stored.data(), stored.data() + sizeof(Stored)};
}

Outcome<Value> decode(const Outcome<Node>& node) {
  if (!node) return {node.error == Error::no_node ? Error::ok : node.error};
  if (node->data.empty()) return {};
  if (node->data.size() != sizeof(Stored)) return {Error::bad_data};
  Stored stored;
  std::ranges::copy(node->data, stored.data());
  return {.payload = stored.value()};
}

/// Returns a random wait below 2^races_lost ms, and at most 127 ms, so that contenders do not keep colliding.
Millis backoff(int races_lost) {
  constexpr int most_doublings = 7;
  std::random_device random;
  return Millis(random() % (1U << std::min(races_lost, most_doublings)));
}

Co<Value> read_value(Job& job, const std::string& path) {
  const auto node = co_await read_latest(job, op::Get(path));
  co_return decode(node);
}

Co<Value> change(Job& job, const op::Create& counter, const Rule& rule) {
  for (int races_lost = 0;;) {
    const auto node = co_await read_latest(job, op::Get(counter.path));
    const Outcome<Value> found = decode(node);
    const Outcome<Value> next = found ? rule(found.payload) : found;
    if (!next) co_return next;
    if (!node) {
      const auto ensured = co_await ensure_node(job, counter);
      if (!ensured) co_return {ensured.error};
      continue;
    }

    ProtectedNode receipt(job, counter.path, "receipt");
    const op::Set set(counter.path, encode(next.payload), node->stat.version);
    const auto stored = co_await receipt.set_with_receipt(job, set, counter.acl);
    if (stored) co_return next;
    const Error error = stored.error;
    if (error != Error::bad_version && error != Error::no_node && error != Error::connection_loss) co_return {error};
    const auto paused = co_await job.pause(backoff(races_lost));
    ++races_lost;
    if (!paused) co_return {paused.error};
  }
}

Start<Value> changing(const Client& client, const std::string& path, const std::optional<Acl>& acl, Millis timeout,
                      Rule rule) {
  const op::Create counter(path, encode(0), CreateMode::persistent, acl);
  return make_start<Value>(client, timeout,
                           [counter, rule = std::move(rule)](Job& job) { return change(job, counter, rule); });
}

}  // namespace

Counter::Counter(Client client, std::string path, std::optional<Acl> acl)
    : client_(std::move(client)), path_(checked_path(std::move(path))), acl_(std::move(acl)) {}

Start<Value> Counter::getting(Millis timeout) const {
  return make_start<Value>(client_, timeout, [path = path_](Job& job) { return read_value(job, path); });
}

Start<Value> Counter::adding(Value delta, Millis timeout) const {
  return changing(client_, path_, acl_, timeout, [delta](Value found) -> Outcome<Value> {
    Value sum = 0;
    if (__builtin_add_overflow(found, delta, &sum)) return {Error::bad_arguments};
    return {.payload = sum};
  });
}

Start<Value> Counter::setting(Value expected, Value desired, Millis timeout) const {
  return changing(client_, path_, acl_, timeout, [expected, desired](Value found) -> Outcome<Value> {
    if (found != expected) return {Error::bad_version, found};
    return {.payload = desired};
  });
}

}  // namespace rookery::recipes
