#include "offline/log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/check.hpp"
#include "offline/compression.hpp"
#include "offline/digest.hpp"
#include "rookery/path.hpp"

namespace rookery::offline {
namespace {

using wire::OpCode;

constexpr std::string_view magic_and_version("ZKLG\0\0\0\2", 8);
constexpr std::size_t file_header_bytes = 16;
constexpr std::size_t entry_header_bytes = 12;
constexpr char end_of_entry = 0x42;
constexpr std::size_t digest_bytes = 12;

constexpr OpCode create_session{-10};
constexpr OpCode delete_container{20};

struct Header {
  SessionId session{};
  std::int32_t xid = 0;
  Zxid zxid{};
  std::int64_t unix_ms = 0;
  OpCode type{};

  static void fields(auto& self, auto& visit) { visit(self.session, self.xid, self.zxid, self.unix_ms, self.type); }
};

struct Part {
  OpCode type{};
  std::string_view body;

  static void fields(auto& self, auto& visit) { visit(self.type, self.body); }
};

/// One transaction. The snapshot may show it already, or later ones, so it only stores and never adds. A node that is
/// missing is one that a later transaction deletes.
class Transaction {
 public:
  Transaction(Image& image, const Header& header) : image_(image), header_(header) {}

  void apply(wire::Reader body) {
    if (header_.type == OpCode::error) {
      keep_digest();
    } else if (header_.type == OpCode::multi) {
      apply_multi(body.read<wire::List<Part>>());
    } else if (header_.type == create_session) {
      image_.session_timeouts[to_int(header_.session)] = body.read<std::int32_t>();
    } else if (header_.type == OpCode::close_session) {
      close_session(body);
    } else {
      apply_part(header_.type, body);
    }
    require(body.ok());
    if (body.rest().size() != digest_bytes) return;
    image_.digest = read_digest(body);
    image_.digest_zxid = header_.zxid;
  }

 private:
  void require(bool is_sound) const {
    if (!is_sound) throw Failure(fmt::format("transaction {:#x} is malformed", to_int(header_.zxid)));
  }

  /// A transaction that failed leaves the tree as it was, and may have no digest of its own.
  void keep_digest() {
    if (image_.digest_zxid == image_.last_zxid) image_.digest_zxid = header_.zxid;
  }

  void apply_multi(wire::List<Part> parts) {
    for (const Part& part : parts) {
      if (part.type == OpCode::error) return keep_digest();
    }
    for (const Part& part : parts) {
      wire::Reader body(part.body);
      apply_part(part.type, body);
    }
  }

  void apply_part(OpCode type, wire::Reader& body) {
    const auto path = body.read<std::string_view>();
    if (type == OpCode::check) return;
    require(is_valid_path(path));
    if (type == OpCode::create || type == OpCode::create2 || type == OpCode::create_container ||
        type == OpCode::create_ttl) {
      create(type, path, body);
    } else if (type == OpCode::remove || type == delete_container) {
      remove(path);
    } else if (type == OpCode::set_data || type == OpCode::reconfig) {
      set_data(path, body);
    } else if (type == OpCode::set_acl) {
      set_acl(path, body);
    } else {
      throw Failure(fmt::format("transaction {:#x} has the unknown type {}", to_int(header_.zxid),
                                static_cast<std::int32_t>(type)));
    }
    require(body.ok());
  }

  void create(OpCode type, std::string_view path, wire::Reader& body) {
    require(path != "/");
    const auto data = body.read<wire::Bytes>();
    const auto acl = body.read<wire::AclList>();
    std::int64_t owner = type == OpCode::create_container ? container_owner : 0;
    if ((type == OpCode::create || type == OpCode::create2) && body.read<bool>()) owner = to_int(header_.session);
    const auto created = body.read<std::int32_t>();
    if (type == OpCode::create_ttl) owner = ttl_owner | (body.read<std::int64_t>() & ttl_bits);

    const Image::Index parent = image_.find(parent_of(path));
    if (parent == Image::none) return;
    // What the snapshot has at this path is later, and the rest of the log makes it again.
    image_.put(parent, base_name(path), data, image_.intern(acl),
               {header_.zxid, header_.zxid, header_.unix_ms, header_.unix_ms, 0, 0, 0, owner, header_.zxid});
    image_[parent].stat.created = std::max(image_[parent].stat.created, created);
    note_change_below(parent);
  }

  void remove(std::string_view path) {
    require(path != "/");
    const Image::Index parent = image_.find(parent_of(path));
    if (parent == Image::none) return;
    if (const Image::Index node = image_.child(parent, base_name(path)); node != Image::none) image_.erase(node);
    note_change_below(parent);
  }

  void set_data(std::string_view path, wire::Reader& body) {
    const auto data = body.read<wire::Bytes>();
    const auto version = body.read<std::int32_t>();
    const Image::Index index = image_.find(path);
    if (index == Image::none) return;
    Image::Node& node = image_[index];
    node.data.assign(data);
    node.stat.version = version;
    node.stat.mzxid = header_.zxid;
    node.stat.mtime = header_.unix_ms;
  }

  void set_acl(std::string_view path, wire::Reader& body) {
    const auto acl = body.read<wire::AclList>();
    const auto version = body.read<std::int32_t>();
    const Image::Index index = image_.find(path);
    if (index == Image::none) return;
    image_[index].acl = image_.intern(acl);
    image_[index].stat.aversion = version;
  }

  void close_session(wire::Reader& body) {
    image_.session_timeouts.erase(to_int(header_.session));
    for (const Image::Index index : image_.take_ephemerals(header_.session)) {
      if (image_[index].is_erased) continue;
      image_.erase(index);
      note_change_below(image_[index].parent);
    }
    // Since 3.6 the nodes are listed, which tells of those that the snapshot already lacks. An entry may instead end
    // here, or have only a digest, which holds no valid path.
    const auto listed = wire::decode<wire::PathList>(body.rest());
    const bool is_only_digest = body.rest().size() == digest_bytes && (!listed || listed->size() != 1);
    if (body.rest().empty() || is_only_digest) return;
    for (const std::string_view path : body.read<wire::PathList>()) {
      if (is_valid_path(path)) remove(path);
    }
  }

  void note_change_below(Image::Index parent) {
    image_[parent].stat.pzxid = std::max(image_[parent].stat.pzxid, header_.zxid);
  }

  Image& image_;
  Header header_;
};

/// The payload of the entry that `rest` starts with, if it is whole and its checksum is right.
std::optional<std::string_view> intact_payload(std::string_view rest) {
  wire::Reader reader(rest);
  const auto sum = reader.read<std::uint64_t>();
  const auto payload = reader.read<std::string_view>();
  if (reader.read<char>() != end_of_entry || payload.empty() || adler_sum(payload) != sum) return std::nullopt;
  return payload;
}

/// Whether `written`, which is no intact entry and has only padding after it, is the start of one.
bool is_torn(std::string_view written) {
  if (written.size() <= entry_header_bytes) return true;
  const auto sum = wire::load<std::uint64_t>(written.data());
  const auto length = wire::load<std::int32_t>(written.data() + sizeof sum);
  const std::string_view payload = written.substr(entry_header_bytes);
  if (!std::in_range<std::uint32_t>(sum) || std::cmp_greater(payload.size(), length)) return false;
  // A damaged length can reach into the padding too, but then the checksum fits a shorter payload, or, if more than
  // the length is damaged, whole entries follow.
  std::uint32_t so_far = adler_sum({});
  for (std::size_t at = 0; at < payload.size(); ++at) {
    if (payload[at] == end_of_entry && (so_far == sum || intact_payload(payload.substr(at + 1)))) return false;
    so_far = adler_sum(payload.substr(at, 1), so_far);
  }
  return true;
}

std::size_t entry_bytes(std::string_view payload) { return entry_header_bytes + payload.size() + sizeof end_of_entry; }

Logged::Kind kind_of_entry(OpCode type) {
  if (type == create_session) return Logged::Kind::opens_session;
  if (type == OpCode::close_session) return Logged::Kind::closes_session;
  return type == OpCode::error ? Logged::Kind::failed : Logged::Kind::writes;
}

}  // namespace

bool follows(Zxid next, Zxid last) {
  if (next <= last) return false;
  return to_int(next) - 1 == to_int(last) || (epoch_of(next) > epoch_of(last) && counter_of(next) == 1);
}

void scan_log(std::string_view bytes, const std::function<void(const Logged&)>& visit) {
  bytes.remove_prefix(std::min(bytes.size(), file_header_bytes));
  while (const auto payload = intact_payload(bytes)) {
    wire::Reader body(*payload);
    const auto header = body.read<Header>();
    if (!body.ok()) return;
    visit({header.zxid, header.session, kind_of_entry(header.type)});
    bytes.remove_prefix(entry_bytes(*payload));
  }
}

Replayed replay_log(std::string_view bytes, Image& image, const Progress& progress) {
  // Files are padded with zeros. One that a crash caught as it was made has no more than a part of its header.
  const std::size_t end = bytes.find_last_not_of('\0') + 1;
  const std::size_t compared = std::min(end, magic_and_version.size());
  if (bytes.substr(0, compared) != magic_and_version.substr(0, compared))
    throw Failure("it does not start as a ZooKeeper log does");

  Replayed replayed;
  for (std::size_t at = file_header_bytes; at < end;) {
    const auto payload = intact_payload(bytes.substr(at));
    if (!payload) {
      if (!is_torn(bytes.substr(at, end - at))) {
        throw Failure(fmt::format("the entry at byte {} is damaged; the data is whole up to zxid {:#x}", at,
                                  to_int(image.last_zxid)));
      }
      replayed.torn_at = at;
      break;
    }
    wire::Reader body(*payload);
    const auto header = body.read<Header>();
    if (!body.ok()) throw Failure(fmt::format("the entry at byte {} is too short", at));
    at += entry_bytes(*payload);
    progress("Replaying a log", at, end);

    if (header.zxid <= image.last_zxid && replayed.transactions == 0) continue;
    if (!follows(header.zxid, image.last_zxid)) {
      throw Failure(
          fmt::format("there is a gap: zxid {:#x} comes after {:#x}", to_int(header.zxid), to_int(image.last_zxid)));
    }
    Transaction(image, header).apply(body);
    image.last_zxid = header.zxid;
    ++replayed.transactions;
  }
  return replayed;
}

}  // namespace rookery::offline
