#include "support/disk_image.hpp"

#include <algorithm>
#include <fstream>

namespace rookery::test {
namespace {

constexpr std::size_t sector_bytes = 512;

void apply_renaming(const Inode::Renaming& renaming, std::map<std::string, Inode::Pointer>& names) {
  for (const auto& [name, inode] : renaming) {
    if (inode) {
      names[name] = inode;
    } else {
      names.erase(name);
    }
  }
}

}  // namespace

void Inode::empty_out() {
  synced_bytes_.clear();
  writes_.clear();
}

void Inode::change_names(const Renaming& renaming) {
  apply_renaming(renaming, names_);
  renamings_.push_back(renaming);
}

void Inode::sync() {
  apply_writes(synced_bytes_);
  writes_.clear();
  synced_names_ = names_;
  renamings_.clear();
}

Inode::Pointer Inode::find(const std::filesystem::path& relative) const {
  Pointer found;
  const Inode* folder = this;
  for (const auto& name : relative) {
    const auto entry = folder->names_.find(name);
    if (entry == folder->names_.end()) return nullptr;
    found = entry->second;
    folder = found.get();
  }
  return found;
}

void Inode::apply_writes(std::string& bytes) const {
  for (const Write& write : writes_) {
    bytes.resize(std::max(bytes.size(), write.offset + write.bytes.size()));
    bytes.replace(write.offset, write.bytes.size(), write.bytes);
  }
}

void Inode::tear_writes(std::mt19937_64& luck) {
  std::string latest = synced_bytes_;
  apply_writes(latest);
  const std::size_t synced_size = synced_bytes_.size();
  for (std::size_t offset = 0; offset < synced_size; offset += sector_bytes) {
    const std::size_t size = std::min(sector_bytes, synced_size - offset);
    if (luck() % 2 == 0) synced_bytes_.replace(offset, size, latest, offset, size);
  }
  const std::size_t appended = latest.size() - synced_size;
  synced_bytes_.append(latest, synced_size, luck() % 3 == 0 ? appended : luck() % (appended + 1));
}

void Inode::lose_power(std::mt19937_64* luck) {
  if (luck != nullptr && !writes_.empty()) tear_writes(*luck);
  writes_.clear();

  renamings_.resize(luck != nullptr ? (*luck)() % (renamings_.size() + 1) : 0);
  for (const Renaming& renaming : renamings_) apply_renaming(renaming, synced_names_);
  renamings_.clear();
  names_ = synced_names_;
  for (const auto& [name, inode] : names_) inode->lose_power(luck);
}

void Inode::copy_to(const std::filesystem::path& folder) const {
  std::map<Pointer, std::filesystem::path> first_names;
  for (const auto& [name, inode] : names_) {
    const std::filesystem::path path = folder / name;
    if (inode->is_folder_) {
      create_directory(path);
      inode->copy_to(path);
    } else if (const auto [first, is_first] = first_names.emplace(inode, path); is_first) {
      std::ofstream(path, std::ios::binary) << inode->synced_bytes_;
    } else {
      create_hard_link(first->second, path);
    }
  }
}

}  // namespace rookery::test
