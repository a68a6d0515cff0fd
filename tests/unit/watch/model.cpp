#include "unit/watch/model.hpp"

#include <algorithm>
#include <array>

#include "base/log.hpp"
#include "rookery/path.hpp"

namespace rookery::test {
namespace {

constexpr Millis endless = std::chrono::hours(100);
/// Stands for the transaction being planned.
constexpr Zxid planned{-1};

}  // namespace

Acl acl_for(Audience audience) {
  if (audience == everyone) return open_acl();
  return {{permission::all & ~permission::read, {"world", "anyone"}}, {permission::read, {"ip", address_of(audience)}}};
}

Model::Model(std::uint64_t seed) : host(clock, {}, seed), random_(seed) {
  log::set_level(log::Level::error);
  member::Settings& settings = host.settings;
  settings.min_session_timeout = settings.max_session_timeout = endless;
  settings.checkpoint_bytes = 2'000 << below(8);
  keeps_all_history = one_in(2);
  if (!keeps_all_history) {
    settings.history_bytes = 8'000 << below(8);
    settings.history_age = Millis(1'000 << below(6));
  }
  has_acls_ = !one_in(3);
  restart();
}

void Model::restart() {
  host.restart();
  connect();
}

void Model::connect() {
  host.holds_checkpoints = false;  // Replaying the log may have to wait for one, and nobody is served until then.
  host.settle();
  ROOKERY_CHECK(writer_.connect(host));
}

std::string Model::random_path() {
  // By bytes "a-" comes before "a/", and in a walk after it. A long name makes even a batch without data large.
  const std::array<std::string, 4> names{"a", "a-", "b", std::string(6'000, 'l')};
  std::string path = "/m";
  for (std::size_t depth = below(4); depth > 0; --depth) path += "/" + names[below(one_in(8) ? 4 : 3)];
  return path;
}

void Model::write() {
  if (has_acls_ && one_in(5)) return set_acl();
  if (one_in(25)) return end_session();

  const bool is_large = one_in(25);
  const std::size_t size = is_large ? 60 : one_in(3) ? 1 + below(8) : 1;
  Nodes nodes = nodes_;
  std::vector<Step> steps;
  std::vector<Request> parts;
  while (parts.size() < size) {
    if (auto part = plan_step(nodes, steps, is_large)) parts.push_back(std::move(*part));
  }
  if (one_in(15)) {
    parts.push_back(request::check("/missing"));
    steps.clear();
  }
  commit(parts.size() == 1 ? parts.front() : request::multi(parts), std::move(steps));
}

std::optional<Request> Model::plan_step(Nodes& nodes, std::vector<Step>& steps, bool is_large) {
  const std::string path = random_path();
  std::optional<std::string> data = std::to_string(++values_) + std::string(is_large ? 6'000 : below(100), '.');
  if (one_in(20)) data.reset();

  const auto found = nodes.find(path);
  if (found == nodes.end()) {
    const auto parent = nodes.find(std::string(parent_of(path)));
    if (path != "/m" && (parent == nodes.end() || parent->second.is_ephemeral)) return std::nullopt;
    const auto audience = static_cast<Audience>(has_acls_ && one_in(4) ? 1 + below(2) : everyone);
    const bool is_ephemeral = path != "/m" && one_in(4);
    steps.push_back(nodes[path] = {planned, ChangeType::added, path, data, planned, planned, 0, audience, audience,
                                   is_ephemeral, values_});
    return request::create(path, data, is_ephemeral ? CreateMode::ephemeral : CreateMode::persistent,
                           acl_for(audience));
  }

  Step& node = found->second;
  const auto next = nodes.lower_bound(path + "/");
  if (one_in(2) && (next == nodes.end() || !is_below(next->first, path))) {
    node.type = ChangeType::removed;
    steps.push_back(node);
    nodes.erase(found);
    return request::remove(path);
  }
  node.type = ChangeType::data_changed;
  node.data = data;
  node.mzxid = planned;
  ++node.version;
  steps.push_back(node);
  return request::set_data(path, data);
}

void Model::set_acl() {
  const auto found = nodes_.find(random_path());
  if (found == nodes_.end()) return;
  Step step = found->second;
  step.type = ChangeType::acl_changed;
  step.old_audience = std::exchange(step.audience, static_cast<Audience>(one_in(2) ? everyone : 1 + below(2)));
  commit(request::set_acl(step.path, acl_for(step.audience)), {step});
}

void Model::end_session() {
  std::vector<Step> steps;
  for (const std::string& path : ephemerals_) steps.emplace_back(nodes_.at(path)).type = ChangeType::removed;
  commit(request::close_session(), std::move(steps));
  writer_.session = {};
  connect();
}

void Model::commit(const Request& request, std::vector<Step> steps) {
  writer_.post(request);
  while (writer_.inbox.empty()) ROOKERY_CHECK(host.step() || host.finish_save());
  const Message reply = std::exchange(writer_.inbox, {}).front();
  ROOKERY_CHECK(reply.error == Error::ok);

  for (Step& step : steps) {
    step.zxid = reply.zxid;
    if (step.czxid == planned) step.czxid = reply.zxid;
    if (step.mzxid == planned) step.mzxid = reply.zxid;
    if (step.type == ChangeType::added && step.is_ephemeral) ephemerals_.push_back(step.path);
    nodes_[step.path] = step;
    if (step.type == ChangeType::removed) {
      nodes_.erase(step.path);
      std::erase(ephemerals_, step.path);
    }
    steps_by_path_[step.path].push_back(steps_.size());
    steps_.push_back(std::move(step));
  }
}

std::size_t Model::first_after(Zxid zxid) const {
  return std::ranges::upper_bound(steps_, zxid, {}, &Step::zxid) - steps_.begin();
}

const Step* Model::node_at(const std::string& path, Zxid zxid) const {
  const auto found = steps_by_path_.find(path);
  if (found == steps_by_path_.end()) return nullptr;
  const auto later = std::ranges::lower_bound(found->second, first_after(zxid));
  if (later == found->second.begin()) return nullptr;
  const Step& last = steps_[*std::prev(later)];
  return last.type == ChangeType::removed ? nullptr : &last;
}

std::vector<const Step*> Model::nodes_at(Zxid zxid) const {
  std::vector<const Step*> nodes;
  for (const auto& [path, steps] : steps_by_path_) {
    if (const Step* node = node_at(path, zxid)) nodes.push_back(node);
  }
  return nodes;
}

bool Model::is_closed_at(const Step& step, Audience reader, Zxid zxid) const {
  const Step* node = node_at(step.path, zxid);
  return node != nullptr && node->node == step.node && (node->audience & reader) == 0;
}

bool Model::is_closed_between(const Step& step, Audience reader, Zxid from, Zxid to) const {
  const auto is_closed = [&](Zxid zxid) {
    const Step* node = zxid >= from && zxid <= to ? node_at(step.path, zxid) : nullptr;
    return node != nullptr && node->czxid == step.czxid && (node->audience & reader) == 0;
  };
  return is_closed(from) || std::ranges::any_of(steps_by_path_.at(step.path),
                                                [&](std::size_t index) { return is_closed(steps_[index].zxid); });
}

}  // namespace rookery::test
