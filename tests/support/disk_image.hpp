#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

namespace rookery::test {

/// A file or folder as a disk has it: what is synced, and the changes since.
class Inode {
 public:
  using Pointer = std::shared_ptr<Inode>;
  /// Names that change together. A null pointer removes its name.
  using Renaming = std::map<std::string, Pointer>;

  explicit Inode(bool is_folder) : is_folder_(is_folder) {}

  void write(std::uint64_t offset, std::string bytes) { writes_.push_back({offset, std::move(bytes)}); }
  /// At once, which is the worst that a power cut can make of it.
  void empty_out();
  void change_names(const Renaming& renaming);
  void sync();

  /// Null if there is no such name.
  Pointer find(const std::filesystem::path& relative) const;

  /// Settles the unsynced changes, here and below: with no `luck` all are lost.
  void lose_power(std::mt19937_64* luck);
  /// Puts this folder's contents into the real, empty `folder`.
  void copy_to(const std::filesystem::path& folder) const;

 private:
  struct Write {
    std::uint64_t offset;
    std::string bytes;
  };

  void apply_writes(std::string& bytes) const;
  void tear_writes(std::mt19937_64& luck);

  bool is_folder_;
  std::string synced_bytes_;
  std::vector<Write> writes_;
  std::map<std::string, Pointer> names_;
  std::map<std::string, Pointer> synced_names_;
  std::vector<Renaming> renamings_;
};

}  // namespace rookery::test
