#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rookery/types.hpp"

namespace rookery::watch {

/// A Bloom filter over the paths that changed in a part of the history. It lets a reader of a quiet path pass over
/// other people's changes without loading them. About one question in 10,000 gets a wrong "maybe".
///
/// Summaries are stored, so the way in which a path is turned into bits must never change.
class Summary {
 public:
  /// Stands for the changes of one node, of its children, or of all its descendants.
  enum class Key : std::uint64_t {};
  class Builder;

  static Key key_of_node(std::string_view path);
  static Key key_of_children(std::string_view path);
  static Key key_of_descendants(std::string_view path);
  /// The keys that together cover `scope`.
  static std::vector<Key> keys_of(std::string_view root, Scope scope);

  /// `words` come from `words()`.
  explicit Summary(std::vector<std::uint64_t> words) : words_(std::move(words)) {}

  /// False only if no such change was added.
  bool may_hold(Key key) const {
    const std::uint64_t* bucket = &words_[bucket_start(key)];
    std::uint64_t missing = 0;
    for (std::size_t word = 0; word < bucket_words; ++word) missing |= bit_in(word, key) & ~bucket[word];
    return missing == 0;
  }
  bool may_hold_any(std::span<const Key> keys) const;

  const std::vector<std::uint64_t>& words() const { return words_; }

 private:
  /// A key sets one bit in each word of one bucket, so a question costs a single cache miss. The key's top 48 bits
  /// choose those bits, and its low bits choose the bucket.
  static constexpr std::size_t bucket_words = 8;

  static std::uint64_t bit_in(std::size_t word, Key key) {
    return std::uint64_t{1} << (static_cast<std::uint64_t>(key) >> (16 + 6 * word) & 63);
  }
  std::size_t bucket_start(Key key) const {
    return static_cast<std::uint64_t>(key) * bucket_words & (words_.size() - 1);
  }

  std::vector<std::uint64_t> words_;  ///< Their number is a power of two.
};

class Summary::Builder {
 public:
  /// With more than `expected_paths`, the summary says "maybe" more often.
  explicit Builder(std::size_t expected_paths);

  void add(std::string_view path);

  const Summary& so_far() const { return summary_; }
  /// Shrinks the summary as far as the number of different paths allows.
  Summary finish() &&;

 private:
  void add_ancestors(std::string_view path);
  void insert(Key key);

  Summary summary_;
  /// The last path, up to and including its last slash. The keys of its ancestors have been inserted already, so
  /// adding a sibling of that path inserts only one key.
  std::string prefix_;
  std::uint64_t parent_hash_ = 0;
};

}  // namespace rookery::watch
