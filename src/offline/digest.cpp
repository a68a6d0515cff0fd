#include "offline/digest.hpp"

#include <string>

#include "offline/compression.hpp"
#include "offline/stored_node.hpp"
#include "rookery/path.hpp"

namespace rookery::offline {
namespace {

constexpr std::int32_t digest_version = 2;

enum class Charset : std::uint8_t { utf8, ascii };

/// Java encodes each character outside ASCII as one question mark.
std::string as_ascii(std::string_view path) {
  std::string text;
  for (const char byte : path) {
    const bool continues_character = (byte & 0xc0) == 0x80;
    if (!continues_character) text += (byte & 0x80) == 0 ? byte : '?';
  }
  return text;
}

/// The digest is the sum of one CRC-32 for each node, over its path, data and Stat. Nodes below /zookeeper are left
/// out.
std::uint64_t digest_of(const ZooKeeperState& zookeeper, Charset charset) {
  std::uint64_t digest = 0;
  walk(*zookeeper.tree, [&](const state::Node& node, std::string_view path) {
    if (is_below(path, "/zookeeper")) return;
    StoredStat stat = stored_stat(node);
    if (zookeeper.legacy_ttl_nodes.contains(node.id)) stat.owner = legacy_ttl_owner | node.owner_or_ttl();
    const std::uint32_t path_sum = charset == Charset::utf8 ? crc_sum(path) : crc_sum(as_ascii(path));
    digest += crc_sum(wire::encode(stat.czxid, stat.mzxid, stat.pzxid, stat.ctime, stat.mtime, stat.version,
                                   stat.created, stat.aversion, stat.owner),
                      crc_sum(node.data.bytes().value_or(""), path_sum));
  });
  return digest;
}

}  // namespace

std::optional<std::uint64_t> read_digest(wire::Reader& reader) {
  const auto version = reader.read<std::int32_t>();
  const auto digest = reader.read<std::uint64_t>();
  return reader.ok() && version == digest_version ? std::optional(digest) : std::nullopt;
}

bool has_digest(const ZooKeeperState& zookeeper, std::uint64_t digest) {
  // ZooKeeper encodes the paths in its JVM's default charset. Before Java 18, that is ASCII if no locale is set.
  return digest_of(zookeeper, Charset::utf8) == digest || digest_of(zookeeper, Charset::ascii) == digest;
}

}  // namespace rookery::offline
