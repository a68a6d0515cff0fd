#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rookery/types.hpp"

namespace rookery::watch {

/// A Bloom filter over the paths that changed in a part of the history. With these filters, the reader of a quiet path
/// skips the blocks that hold only changes of other paths. About one probe in 10,000 is a false positive.
///
/// Filters are stored on disk, so the way in which a path is turned into bits must never change.
class PathFilter {
 public:
  /// A hash that stands for the changes of one node, of its children, or of all its descendants. Adding a path to a
  /// filter inserts the key of that node, the children key of its parent, and the descendants key of each ancestor.
  enum class Key : std::uint64_t {};
  class Builder;

  static Key key_of_node(std::string_view path);
  static Key key_of_children(std::string_view path);
  static Key key_of_descendants(std::string_view path);
  /// Returns the keys to probe for a change in `scope` of `root`.
  static std::vector<Key> keys_of(std::string_view root, Scope scope);

  /// Restores a filter from the result of `words()`.
  explicit PathFilter(std::vector<std::uint64_t> words) : words_(std::move(words)) {}

  /// Returns false only if the key was never inserted.
  bool may_contain(Key key) const {
    const std::uint64_t* bucket = &words_[bucket_start(key)];
    std::uint64_t missing = 0;
    for (std::size_t word = 0; word < bucket_words; ++word) missing |= bit_in(word, key) & ~bucket[word];
    return missing == 0;
  }
  bool may_contain_any(std::span<const Key> keys) const;

  const std::vector<std::uint64_t>& words() const { return words_; }

 private:
  /// A key sets one bit in each word of one bucket, so a probe reads only 64 adjacent bytes. The key's top 48 bits
  /// choose those eight bits, and its low bits choose the bucket.
  static constexpr std::size_t bucket_words = 8;

  static std::uint64_t bit_in(std::size_t word, Key key) {
    return std::uint64_t{1} << (static_cast<std::uint64_t>(key) >> (16 + 6 * word) & 63);
  }
  std::size_t bucket_start(Key key) const {
    return static_cast<std::uint64_t>(key) * bucket_words & (words_.size() - 1);
  }

  std::vector<std::uint64_t> words_;  ///< The number of words is a power of two.
};

class PathFilter::Builder {
 public:
  /// More than `expected_paths` may be added, at the price of more false positives.
  explicit Builder(std::size_t expected_paths);

  void add(std::string_view path);

  const PathFilter& so_far() const { return filter_; }
  /// Returns the filter, made smaller if it holds fewer different paths than were expected.
  PathFilter finish() &&;

 private:
  void add_ancestors(std::string_view path);
  void insert(Key key);

  PathFilter filter_;
  /// The last path, up to and including its last slash. The keys of its ancestors have been inserted already, so
  /// adding a sibling of that path inserts only one key.
  std::string prefix_;
  std::uint64_t parent_hash_ = 0;
};

}  // namespace rookery::watch
