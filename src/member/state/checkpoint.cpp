#include "member/state/checkpoint.hpp"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <array>

#include "base/proto.hpp"
#include "member/state/state.pb.h"
#include "rookery/path.hpp"

namespace rookery::state {

void fill_record(pb::NodeRecord& record, const Node& node, bool with_data) {
  record.Clear();
  record.set_parent(node.parent != nullptr ? node.parent->id : 0);
  record.mutable_name()->assign(node.name());
  if (const wire::Bytes data = node.data.bytes(); data && with_data) record.mutable_data()->assign(*data);
  record.set_acl(node.acl->id);
  record.set_kind(static_cast<std::uint32_t>(node.kind));
  record.set_owner_or_ttl(node.owner_or_ttl());
  record.set_czxid(to_int(node.czxid));
  record.set_mzxid(to_int(node.mzxid));
  record.set_ctime(node.ctime);
  record.set_mtime(node.mtime);
  record.set_version(node.version);
  record.set_aversion(node.aversion);
  if (node.family) {
    record.mutable_family()->set_created(node.family->created);
    record.mutable_family()->set_pzxid(to_int(node.family->pzxid));
  }
}

CheckpointWriter::CheckpointWriter(Machine& machine, RecordSet& records)
    : machine_(machine), records_(records), scratch_(std::make_unique<pb::NodeRecord>()) {
  records.reserve(machine.tree_.dirty().bytes());
  // The counters, ACLs and sessions are saved at once. Only the nodes are numerous enough to be saved in slices.
  save_counters();
  save_acls();
  save_sessions();
  Tree& tree = machine.tree_;
  erased_ = tree.dirty().freeze(tree.last_id(), [this](const Node& node) { save(node); });
  // Growing the list later would copy it, in one long step.
  records.records().reserve(records.records().size() + erased_.size() + tree.dirty().frozen_count());
}

CheckpointWriter::~CheckpointWriter() = default;

bool CheckpointWriter::gather(std::size_t bytes) {
  for (std::size_t done = 0; !erased_.empty(); erased_.pop_back(), done += sizeof(std::uint64_t)) {
    if (done >= bytes) return false;
    records_.erase(Table::nodes, erased_.back());
  }
  if (has_all_nodes_) return copy_large_node();
  for (const std::size_t enough = records_.bytes() + bytes; records_.bytes() < enough;) {
    const bool has_saved = machine_.tree_.dirty().save_next();
    if (has_saved) continue;
    has_all_nodes_ = true;
    // With room for all the large nodes, adding one does not move those before it.
    std::size_t large_bytes = 0;
    for (const LargeNode& node : large_nodes_) large_bytes += node.start.size() + node.data.size();
    records_.reserve(large_bytes);
    return large_nodes_.empty();
  }
  return false;
}

/// Copies one piece of a large value, and returns true once all of them are in the records.
bool CheckpointWriter::copy_large_node() {
  const LargeNode& node = large_nodes_.back();
  if (large_record_ == nullptr)
    large_record_ =
        std::ranges::copy(node.start, records_.put(Table::nodes, node.id, node.start.size() + node.data.size())).out;
  copied_bytes_ +=
      node.data.bytes().value_or("").copy(large_record_ + copied_bytes_, limits::copy_piece_bytes, copied_bytes_);
  if (copied_bytes_ < node.data.size()) return false;
  large_nodes_.pop_back();
  large_record_ = nullptr;
  copied_bytes_ = 0;
  return large_nodes_.empty();
}

void CheckpointWriter::save_counters() {
  pb::StateRecord record;
  record.set_last_zxid(to_int(machine_.last_zxid_));
  record.set_last_session_serial(machine_.last_session_serial_);
  record.set_last_node_id(machine_.tree_.last_id());
  record.set_ensemble(machine_.ensemble_);
  record.set_roster(text_of(machine_.roster_));
  record.set_roster_version(to_int(machine_.roster_version_));
  for (const auto& [member, origin] : machine_.origins_.all()) {
    pb::StateRecord::Origin& stored = *record.add_origins();
    stored.set_member(member);
    stored.set_id(origin.id);
    stored.set_last_number(origin.last_number);
    stored.set_known_behaviour(origin.known_behaviour);
  }
  put_record(records_, Table::state, 0, record);
}

void CheckpointWriter::save_acls() {
  AclTable& acls = machine_.tree_.acls();
  acls.sweep();
  std::vector<std::uint64_t> ids = acls.take_changed();
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  for (const std::uint64_t id : ids) {
    if (const SharedAcl* acl = acls.find(id)) {
      pb::AclRecord record;
      record.set_encoded(acl->encoded);
      put_record(records_, Table::acls, id, record);
    } else {
      records_.erase(Table::acls, id);
    }
  }
}

void CheckpointWriter::save_sessions() {
  for (const SessionId id : std::exchange(machine_.changed_sessions_, {})) {
    if (const Session* session = machine_.find_session(id)) {
      pb::SessionRecord record;
      record.set_password(session->password);
      record.set_timeout_ms(static_cast<std::int32_t>(session->timeout.count()));
      record.set_attach(session->attach);
      put_record(records_, Table::sessions, to_int(id), record);
    } else {
      records_.erase(Table::sessions, to_int(id));
    }
  }
}

void CheckpointWriter::save(const Node& node) {
  const bool is_large = node.data.size() > limits::large_value_bytes;
  fill_record(*scratch_, node, /*with_data=*/!is_large);
  if (!is_large) return put_record(records_, Table::nodes, node.id, *scratch_);

  // Protobuf takes fields in any order, so the data can come last.
  using google::protobuf::io::CodedOutputStream;
  constexpr std::uint32_t length_delimited = 2;
  std::array<std::uint8_t, 16> header{};
  std::uint8_t* end =
      CodedOutputStream::WriteTagToArray(pb::NodeRecord::kDataFieldNumber << 3 | length_delimited, header.data());
  end = CodedOutputStream::WriteVarint64ToArray(node.data.size(), end);
  large_nodes_.push_back({node.id, scratch_->SerializeAsString().append(header.data(), end), node.data.share()});
}

CheckpointLoader::CheckpointLoader(Machine& machine)
    : machine_(machine), scratch_(std::make_unique<pb::NodeRecord>()) {}

CheckpointLoader::~CheckpointLoader() = default;

void CheckpointLoader::load(Table table, std::uint64_t id, std::string_view value) {
  if (table == Table::nodes) {
    load_node(id, value);
  } else if (table == Table::sessions) {
    const auto record = parse_own<pb::SessionRecord>(value);
    machine_.sessions_[static_cast<SessionId>(id)] = {record.password(), Millis(record.timeout_ms()), record.attach()};
    machine_.session_ids_.insert(static_cast<SessionId>(id));
  } else if (table == Table::acls) {
    machine_.tree_.acls().restore(id, parse_own<pb::AclRecord>(value).encoded());
  } else {
    ROOKERY_CHECK(table == Table::state);
    load_counters(value);
  }
}

void CheckpointLoader::finish() {
  if (last_node_id_ == 0) return machine_.tree_.add_built_in_nodes();
  machine_.tree_.finish_restore(last_node_id_);
  ROOKERY_CHECK(machine_.tree_.quota_root() != nullptr);
  // The checkpoint does not record when an ACL was last restricted, so assume the latest possible zxid.
  machine_.tree_.note_restriction(machine_.last_zxid_);
}

void CheckpointLoader::load_counters(std::string_view value) {
  const auto record = parse_own<pb::StateRecord>(value);
  machine_.last_zxid_ = Zxid{record.last_zxid()};
  machine_.last_session_serial_ = record.last_session_serial();
  last_node_id_ = record.last_node_id();
  machine_.ensemble_ = record.ensemble();
  machine_.roster_ = parse_roster(record.roster()).value_or(Roster());
  machine_.roster_version_ = Zxid{record.roster_version()};
  for (const auto& origin : record.origins())
    machine_.origins_.restore(origin.member(), {origin.id(), origin.last_number(), origin.known_behaviour()});
}

void CheckpointLoader::load_node(std::uint64_t id, std::string_view value) {
  pb::NodeRecord& record = *scratch_;
  const bool is_parsed = parse(record, value);
  ROOKERY_CHECK(is_parsed);
  Node::Owner node = Node::make(record.name(), static_cast<NodeKind>(record.kind()), record.owner_or_ttl());
  node->id = id;
  if (record.has_data()) node->data.assign(record.data());
  node->acl = machine_.tree_.acls().find(record.acl());
  ROOKERY_CHECK(node->acl != nullptr);
  node->czxid = Zxid{record.czxid()};
  node->mzxid = Zxid{record.mzxid()};
  node->ctime = record.ctime();
  node->mtime = record.mtime();
  node->version = record.version();
  node->aversion = record.aversion();
  if (record.has_family()) {
    node->family = std::make_unique<Family>();
    node->family->created = record.family().created();
    node->family->pzxid = Zxid{record.family().pzxid()};
    parents_[id] = node.get();
  }

  if (record.parent() == 0) {
    path_ = "/";
  } else if (last_parent_ != nullptr && last_parent_->id == record.parent()) {
    path_.replace(path_.rfind('/') + 1, std::string::npos, record.name());
  } else {
    last_parent_ = parents_.at(record.parent());
    path_ = child_path(last_parent_->path(), record.name());
  }
  node->parent = last_parent_;
  machine_.tree_.restore(std::move(node), path_);
}

}  // namespace rookery::state
