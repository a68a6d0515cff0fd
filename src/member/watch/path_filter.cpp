#include "member/watch/path_filter.hpp"

#include <algorithm>
#include <bit>

#include "wire/jute.hpp"

namespace rookery::watch {
namespace {

constexpr std::size_t bits_per_path = 32;
/// A finished filter is halved again and again, as long as at most this percentage of the result's bits is set.
constexpr std::size_t most_percent_set = 30;

// A path's hash is made from its parent's hash and its name, so that one pass gives the hashes of all its ancestors.
// Abseil's hash would not do, because it differs from one process to the next.

constexpr std::uint64_t root_hash = 0x243f'6a88'85a3'08d3;

/// The finalizer of SplitMix64.
std::uint64_t mix(std::uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58'476d'1ce4'e5b9;
  bits = (bits ^ bits >> 27) * 0x94d0'49bb'1331'11eb;
  return bits ^ bits >> 31;
}

std::uint64_t hash_of_child(std::uint64_t hash, std::string_view name) {
  for (; name.size() >= sizeof(hash); name.remove_prefix(sizeof(hash)))
    hash = mix(hash ^ wire::load<std::uint64_t>(name.data()));
  std::uint64_t rest = 1;
  for (const char byte : name) rest = rest << 8 | static_cast<unsigned char>(byte);
  return mix(hash ^ rest);
}

/// Calls `visit` with the hash of the root and of each node on the way down to `path`, and returns the last hash. A
/// slash at the end of `path` is ignored.
template <class Visit>
std::uint64_t hash_down_to(std::string_view path, Visit&& visit) {
  std::uint64_t hash = root_hash;
  visit(hash);
  for (std::size_t start = 1; start < path.size();) {
    const std::size_t end = std::min(path.find('/', start), path.size());
    hash = hash_of_child(hash, path.substr(start, end - start));
    visit(hash);
    start = end + 1;
  }
  return hash;
}

std::uint64_t hash_of(std::string_view path) {
  return hash_down_to(path, [](std::uint64_t /*hash*/) {});
}

PathFilter::Key children_key(std::uint64_t hash) { return PathFilter::Key{mix(hash + 1)}; }
PathFilter::Key descendants_key(std::uint64_t hash) { return PathFilter::Key{mix(hash + 2)}; }

}  // namespace

PathFilter::Key PathFilter::key_of_node(std::string_view path) { return Key{hash_of(path)}; }
PathFilter::Key PathFilter::key_of_children(std::string_view path) { return children_key(hash_of(path)); }
PathFilter::Key PathFilter::key_of_descendants(std::string_view path) { return descendants_key(hash_of(path)); }

std::vector<PathFilter::Key> PathFilter::keys_of(std::string_view root, Scope scope) {
  if (scope == Scope::node) return {key_of_node(root)};
  if (scope == Scope::children) return {key_of_children(root)};
  return {key_of_node(root), key_of_descendants(root)};
}

bool PathFilter::may_contain_any(std::span<const Key> keys) const {
  return std::ranges::any_of(keys, [this](Key key) { return may_contain(key); });
}

PathFilter::Builder::Builder(std::size_t expected_paths)
    : filter_(std::vector<std::uint64_t>(std::max(bucket_words, std::bit_ceil(expected_paths * bits_per_path / 64)))) {}

void PathFilter::Builder::add(std::string_view path) {
  if (path == "/") return insert(Key{root_hash});
  const bool is_sibling = path.starts_with(prefix_) && path.find('/', prefix_.size()) == std::string_view::npos;
  if (!is_sibling) add_ancestors(path);
  insert(Key{hash_of_child(parent_hash_, path.substr(prefix_.size()))});
}

void PathFilter::Builder::add_ancestors(std::string_view path) {
  prefix_ = path.substr(0, path.rfind('/') + 1);
  parent_hash_ = hash_down_to(prefix_, [this](std::uint64_t hash) { insert(descendants_key(hash)); });
  insert(children_key(parent_hash_));
}

void PathFilter::Builder::insert(Key key) {
  std::uint64_t* bucket = &filter_.words_[filter_.bucket_start(key)];
#pragma GCC unroll 8  // This runs for every write, and -O2 alone keeps the loop, at three times the instructions.
  for (std::size_t word = 0; word < bucket_words; ++word) bucket[word] |= bit_in(word, key);
}

/// A key's low bits choose its bucket. So ORing the upper half of the words into the lower half gives the same filter
/// as inserting all the keys into one of half the size.
PathFilter PathFilter::Builder::finish() && {
  std::vector<std::uint64_t>& words = filter_.words_;
  while (words.size() > bucket_words) {
    const std::size_t half = words.size() / 2;
    std::size_t bits_set = 0;
    for (std::size_t word = 0; word < half; ++word)
      bits_set += static_cast<std::size_t>(std::popcount(words[word] | words[half + word]));
    if (100 * bits_set > most_percent_set * 64 * half) break;
    for (std::size_t word = 0; word < half; ++word) words[word] |= words[half + word];
    words.resize(half);
  }
  words.shrink_to_fit();
  return std::move(filter_);
}

}  // namespace rookery::watch
