#include "offline/digest.hpp"

#include <string>
#include <vector>

#include "offline/compression.hpp"

namespace rookery::offline {
namespace {

constexpr std::int32_t digest_version = 2;

std::string as_utf8(const std::string& name) { return name; }

std::string as_ascii(const std::string& name) {
  std::string text;
  for (const char byte : name) {
    const bool continues_character = (byte & 0xc0) == 0x80;
    if (!continues_character) text += (byte & 0x80) == 0 ? byte : '?';
  }
  return text;
}

/// The sum of a CRC for each node, but for those below /zookeeper. The root's path counts as empty.
std::uint64_t digest_of(const Image& image, std::string (*spelt)(const std::string&)) {
  const Image::Index own = image.find("/zookeeper");
  std::vector<std::optional<std::uint32_t>> path_sums(image.size());
  std::uint64_t digest = 0;
  for (Image::Index index = 0; index < image.size(); ++index) {
    const Image::Node& node = image[index];
    if (index > 0 && (node.is_erased || node.parent == own || !path_sums[node.parent])) continue;
    const std::uint32_t path_sum = index == 0 ? 0 : crc_sum('/' + spelt(node.name), *path_sums[node.parent]);
    path_sums[index] = path_sum;
    const StoredStat& stat = node.stat;
    digest += crc_sum(wire::encode(stat.czxid, stat.mzxid, stat.pzxid, stat.ctime, stat.mtime, stat.version,
                                   stat.created, stat.aversion, stat.owner),
                      crc_sum(node.data.bytes().value_or(""), path_sum));
  }
  return digest;
}

}  // namespace

std::optional<std::uint64_t> read_digest(wire::Reader& reader) {
  const auto version = reader.read<std::int32_t>();
  const auto digest = reader.read<std::uint64_t>();
  return reader.ok() && version == digest_version ? std::optional(digest) : std::nullopt;
}

bool has_digest(const Image& image, std::uint64_t digest) {
  // ZooKeeper spells paths in its JVM's default charset, which is ASCII before Java 18 where no locale is set.
  return digest_of(image, as_utf8) == digest || digest_of(image, as_ascii) == digest;
}

}  // namespace rookery::offline
