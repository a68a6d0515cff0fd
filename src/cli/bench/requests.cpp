#include "cli/bench/requests.hpp"

#include <charconv>

#include "wire/multi.hpp"

namespace rookery::bench {

using wire::OpCode;

Requests::Requests(const Plan& plan, Subtree& subtree)
    : mix_(plan.mix),
      nodes_(plan.nodes),
      subtree_(subtree),
      listed_(mix_ == Mix::mixed ? subtree.listed : subtree.data),
      created_(mix_ == Mix::mixed ? subtree.created : subtree.data),
      to_undo_(plan.connections) {}

[[gnu::flatten]] void Requests::send(Connection& connection, std::size_t index, std::size_t most) {
  for (; most > 0 && connection.has_room() && !is_exhausted(); --most) send_one(connection, to_undo_[index]);
}

void Requests::send_one(Connection& connection, std::optional<std::uint32_t>& to_undo) {
  ChildSet& data = subtree_.data;
  switch (mix_) {
    case Mix::get:
      return send_read(connection, OpCode::get_data);
    case Mix::exists:
      return send_read(connection, OpCode::exists);
    case Mix::children:
      return connection.send(OpCode::get_children, 0, wire::ReadRequest{data.parent()});
    case Mix::children2:
      return connection.send(OpCode::get_children2, 0, wire::ReadRequest{data.parent()});
    case Mix::count:
      return connection.send(OpCode::get_all_children_number, 0, data.parent());
    case Mix::get_acl:
      return connection.send(OpCode::get_acl, 0, data.path(random_below(nodes_)));
    case Mix::multi_read:
      return send_multi(connection, OpCode::multi_read);
    case Mix::watch:
      return add_or_remove_watch(connection, to_undo);
    case Mix::sync:
      return connection.send(OpCode::sync, 0, data.parent());
    case Mix::set:
      return send_set(connection);
    case Mix::set_acl:
      return connection.send(OpCode::set_acl, 0, wire::SetAclRequest{data.path(random_below(nodes_)), subtree_.acl()});
    case Mix::create:
      return subtree_.create_child(connection, data);
    case Mix::ephemeral: {
      const std::uint32_t node = data.size++;
      return connection.send(OpCode::create2, node, subtree_.creation(data.path(node), node, CreateMode::ephemeral));
    }
    case Mix::sequential: {
      const std::uint32_t node = subtree_.queued.size++;
      return connection.send(OpCode::create, node,
                             subtree_.creation(subtree_.queued.prefix(), node, CreateMode::persistent_sequential));
    }
    case Mix::remove:
      return connection.send(OpCode::remove, 0, wire::VersionRequest{data.path(changes_++)});
    case Mix::multi:
      return send_multi(connection, OpCode::multi);
    default:
      return send_mixed(connection, to_undo);
  }
}

void Requests::send_mixed(Connection& connection, std::optional<std::uint32_t>& to_undo) {
  const std::uint32_t percent = random_below(100);
  if (percent < 45) {
    send_read(connection, OpCode::get_data);
  } else if (percent < 90) {
    connection.send(OpCode::get_children, 0, wire::ReadRequest{listed_.parent()});
  } else if (percent < 98) {
    send_set(connection);
  } else if (to_undo) {
    connection.send(OpCode::remove, 0, wire::VersionRequest{created_.path(*to_undo)});
    to_undo.reset();
  } else {
    to_undo = created_.size;
    subtree_.create_child(connection, created_);
  }
}

void Requests::send_read(Connection& connection, OpCode op) {
  const std::uint32_t node = random_below(nodes_);
  connection.send(op, node, wire::ReadRequest{subtree_.data.path(node)});
}

void Requests::send_set(Connection& connection) {
  const std::string_view path = subtree_.data.path(random_below(nodes_));
  connection.send(OpCode::set_data, 0, wire::SetDataRequest{path, subtree_.value(++changes_)});
}

/// The parts use consecutive nodes, so the first node's number is enough to check the reply.
void Requests::send_multi(Connection& connection, OpCode op) {
  const std::uint32_t first = random_below(nodes_);
  parts_.clear();
  for (std::uint32_t part = 0; part < multi_parts; ++part) {
    const std::string_view path = subtree_.data.path((first + part) % nodes_);
    if (op == OpCode::multi_read) {
      wire::write(parts_, wire::MultiHeader{OpCode::get_data}, wire::ReadRequest{path});
    } else {
      wire::write(parts_, wire::MultiHeader{OpCode::set_data}, wire::SetDataRequest{path, subtree_.value(++changes_)});
    }
  }
  connection.send(op, first, wire::Raw{parts_.view()}, wire::end_of_multi);
}

void Requests::add_or_remove_watch(Connection& connection, std::optional<std::uint32_t>& to_undo) {
  if (to_undo) {
    connection.send(OpCode::remove_watches, 0, wire::WatchesRequest{subtree_.data.path(*to_undo)});
    to_undo.reset();
  } else {
    to_undo = random_below(nodes_);
    connection.send(OpCode::add_watch, 0, wire::AddWatchRequest{subtree_.data.path(*to_undo)});
  }
}

[[gnu::flatten]] bool Requests::is_correct(const Request& request, std::string_view body) {
  wire::Reader reader(body);
  const bool right = request.op == OpCode::multi || request.op == OpCode::multi_read
                         ? check_parts(reader, request.op, request.node)
                         : check_body(reader, request.op, request.node);
  return right && reader.ok() && reader.rest().empty();
}

bool Requests::check_body(wire::Reader& reader, OpCode op, std::uint32_t node) {
  switch (op) {
    case OpCode::get_data: {
      // In the mixed workload other connections set the node too, so only the length can be checked.
      const auto data = reader.read<std::string_view>();
      const std::string_view value = subtree_.value(node);
      return (mix_ == Mix::mixed ? data.size() == value.size() : data == value) && check_stat(reader);
    }
    case OpCode::exists:
    case OpCode::set_data:
    case OpCode::set_acl:
      return check_stat(reader);
    case OpCode::get_children:
      return check_names(reader);
    case OpCode::get_children2:
      return check_names(reader) && reader.read<Stat>().num_children == static_cast<std::int32_t>(nodes_);
    case OpCode::get_all_children_number:
      return reader.read<std::uint32_t>() == nodes_;
    case OpCode::get_acl:
      return reader.read<wire::AclList>().encoded() == subtree_.acl().encoded() && check_stat(reader);
    case OpCode::sync:
      return reader.read<std::string_view>() == subtree_.data.parent();
    case OpCode::create:
      return check_created_path(reader, node);
    case OpCode::create2:
      return check_created_path(reader, node) && reader.read<Stat>().ephemeral_owner != SessionId{};
    case OpCode::add_watch:
      return reader.read<Error>() == Error::ok;
    default:
      return true;
  }
}

bool Requests::check_stat(wire::Reader& reader) const {
  return reader.read<Stat>().data_length == std::ssize(subtree_.value(0));
}

/// Checks only the number and total size of the names. Reading each name would take longer than the server takes to
/// send it.
bool Requests::check_names(wire::Reader& reader) const {
  const std::size_t bytes = listed_.size * (wire::length_bytes + listed_.name_bytes());
  if (reader.read<std::uint32_t>() != listed_.size || reader.rest().size() < bytes) return false;
  reader = wire::Reader(reader.rest().substr(bytes));
  return true;
}

bool Requests::check_created_path(wire::Reader& reader, std::uint32_t node) {
  const auto path = reader.read<std::string_view>();
  if (mix_ != Mix::sequential) return path == created_.path(node);
  // The connections race for sequence numbers, so any number below the count of creates sent is correct.
  ChildSet& queued = subtree_.queued;
  if (!path.starts_with(queued.prefix())) return false;
  std::from_chars(path.begin() + queued.prefix().size(), path.end(), node);
  return node < queued.size && path == queued.path(node);
}

bool Requests::check_parts(wire::Reader& reader, OpCode op, std::uint32_t first) {
  const OpCode expected = op == OpCode::multi ? OpCode::set_data : OpCode::get_data;
  for (std::uint32_t part = 0; part < multi_parts; ++part) {
    if (reader.read<wire::MultiHeader>().op != expected) return false;
    if (!check_body(reader, expected, (first + part) % nodes_)) return false;
  }
  return reader.read<wire::MultiHeader>().done;
}

/// A linear congruential generator, whose top bits are good enough to pick nodes.
std::uint32_t Requests::random_below(std::uint32_t bound) {
  random_ = random_ * 6'364'136'223'846'793'005U + 1;
  return static_cast<std::uint32_t>((random_ >> 32) * bound >> 32);
}

}  // namespace rookery::bench
