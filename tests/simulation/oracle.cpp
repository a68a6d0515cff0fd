#include "simulation/oracle.hpp"

#include "member/state/checkpoint.hpp"
#include "simulation/ensemble.hpp"

namespace rookery::test {
namespace {

std::uint64_t hash_of(const auto&... values) {
  static Buffer bytes;
  bytes.clear();
  wire::write(bytes, values...);
  return std::hash<std::string_view>()(bytes.view());
}

/// The digest is a sum of hashes, so that the order of a hash table does not affect it.
std::uint64_t digest_of(const state::Machine& machine) {
  std::uint64_t sum = hash_of(machine.last_zxid(), machine.roster_version(), machine.ensemble());
  for (const auto& [id, session] : machine.sessions()) sum += hash_of(id, session.attach, session.password);
  for (MemberId member = 1; member <= most_nodes; ++member) {
    sum += hash_of(member, machine.origin_of(member).id, machine.origin_of(member).last_number);
  }
  for (std::vector<const state::Node*> left{machine.tree().find("/")}; !left.empty();) {
    const state::Node& node = *left.back();
    left.pop_back();
    sum += hash_of(node.id, node.name(), node.stat(), node.data.bytes());
    if (node.family) left.insert(left.end(), node.family->children.begin(), node.family->children.end());
  }
  return sum;
}

}  // namespace

/// The oracle starts after entry 1. The member that founds an ensemble counts that entry as committed before it is
/// durable, and writes another one if it crashes meanwhile.
Oracle::Oracle(Ensemble& ensemble) : ensemble_(ensemble) {
  state::CheckpointLoader(machine_).finish();
  entries_.resize(2, {{}, digest_of(machine_)});
}

void Oracle::observe(Node& node) {
  if (ignored_.contains(node.id())) return;
  const replica::Driver& driver = node.replica().driver();
  // A sole voter leads before its vote is durable, but sends nothing until then. If it crashes, nobody knows of that
  // term, so the term does not count yet.
  if (driver.is_leader() && driver.committed() > 1 && !driver.log().blocks_sends()) {
    const replica::DiskId first_leader = leaders_.try_emplace(driver.term(), driver.self()).first->second;
    require(first_leader == driver.self(), "term {} has two leaders", driver.term());
  }
  LogIndex& seen = observed_[node.id()];
  seen = std::max({std::min(seen, driver.committed()), driver.log().checkpoint().index, LogIndex{1}});
  while (seen < driver.committed()) {
    ++seen;
    const LogEntry entry = driver.log().read(seen);
    if (seen <= committed()) {
      const LogEntry& first = entries_[seen].entry;
      require(entry.term == first.term && *entry.payload == *first.payload, "member {} commits another entry {}",
              node.id(), seen);
      continue;
    }
    if (membership_.first == 0) membership_ = driver.log().membership_at(1);
    check_durable(node, seen, entry.term);
    apply(entry);
  }
}

void Oracle::check_durable(Node& leader, LogIndex index, Term term) const {
  const replica::Membership& membership = leader.replica().driver().log().membership();
  const std::size_t copies = std::ranges::count_if(membership.members, [&](const auto& raft_member) {
    Node& node = ensemble_[raft_member.id];
    // A voter's disk may have been replaced after the voter acknowledged the entry.
    return raft_member.is_voter && (node.disk_id() != raft_member.disk || node.disk().has_held(index, term));
  });
  require(copies >= membership.majority(), "P2: member {} commits entry {}, which {} of {} voters have synced",
          leader.id(), index, copies, membership.voters());
}

void Oracle::apply(const LogEntry& entry) {
  if (entry.kind == EntryKind::membership) membership_ = {committed() + 1, replica::Membership::decode(*entry.payload)};
  if (entry.kind == EntryKind::command) {
    state::Batch batch(entry);
    if (machine_.admit(batch)) {
      while (!batch.at_end()) execute(batch, batch.next());
    }
  }
  entries_.push_back({entry, digest_of(machine_), ensemble_.timeline.now()});
}

void Oracle::execute(const state::Batch& batch, const state::Command& command) {
  Buffer reply;
  const state::Outcome outcome = machine_.execute(batch, command, reply);
  for (const state::Change& change : machine_.changes()) {
    const std::string_view data = change.type == ChangeType::removed ? "" : change.data.value_or("");
    changes_.push_back({machine_.last_zxid(), change.type, std::string(change.path), std::string(data)});
  }
  const bool has_ended = outcome.effect == state::Outcome::Effect::ended;
  if (has_ended && command.op == state::command::expire_session) {
    for (const auto& listener : expiry_listeners) listener(outcome.session);
  }

  const auto found = writes_.find(std::string(command.body));
  if (found == writes_.end()) return;
  Write& write = found->second;
  require(!write.is_done, "P3: write {} of connection {} is applied twice", write.place, write.connection);
  std::size_t& done = connections_[write.connection].done;
  require(done == write.place, "P3: write {} of connection {} is applied out of order", write.place, write.connection);
  ++done;
  write = {write.connection, write.place, true, outcome.error, machine_.last_zxid(), std::string(reply.view())};
}

void Oracle::check_state(Node& node) const {
  if (ignored_.contains(node.id())) return;
  const LogIndex index = node.replica().driver().applied().index;
  require(index <= committed() && digest_of(node.service().machine) == entries_[index].digest,
          "member {} has another state at index {}", node.id(), index);
}

std::uint64_t Oracle::add_connection() {
  connections_.emplace_back();
  return connections_.size() - 1;
}

const Oracle::Write& Oracle::expect(std::uint64_t connection, const std::string& body) {
  const auto [write, is_new] = writes_.try_emplace(body, Write{connection, connections_[connection].sent});
  ROOKERY_CHECK(is_new);
  ++connections_[connection].sent;
  return write->second;
}

std::span<const Oracle::Change> Oracle::changes(Zxid after, Zxid up_to) const {
  return {std::ranges::upper_bound(changes_, after, {}, &Change::zxid),
          std::ranges::upper_bound(changes_, std::max(after, up_to), {}, &Change::zxid)};
}

const Oracle::Change* Oracle::last_change(const std::string& path, Zxid up_to) const {
  const std::span<const Change> all = changes({}, up_to);
  const auto found = std::ranges::find(all.rbegin(), all.rend(), path, &Change::path);
  return found == all.rend() ? nullptr : &*found;
}

bool Oracle::has_changed(const std::string& path, Zxid after, Zxid up_to) const {
  const std::span<const Change> between = changes(after, up_to);
  return std::ranges::find(between, path, &Change::path) != between.end();
}

}  // namespace rookery::test
