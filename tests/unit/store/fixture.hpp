#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <sstream>

#include "base/check.hpp"
#include "server/store/store.hpp"
#include "support/faulty_disk.hpp"

namespace rookery::store {

using Path = std::filesystem::path;
using testing::AllOf;
using testing::HasSubstr;

inline std::string read_file(const Path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

inline void write_file(const Path& path, std::string_view bytes) {
  create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
}

/// Oldest first.
inline std::vector<Path> files_in(const Path& folder, std::string_view extension) {
  std::vector<Path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    if (entry.path().extension() == extension) files.push_back(entry.path());
  std::ranges::sort(files);
  return files;
}

inline LogEntry command(std::string payload) {
  return {1, EntryKind::command, std::make_shared<const std::string>(std::move(payload))};
}

inline HistoryBlock block(BlockNumber number, std::string_view bytes) {
  auto buffer = std::make_shared<Buffer>();
  buffer->append(bytes);
  return {number, std::move(buffer)};
}

inline void put(Checkpoint& checkpoint, Table table, std::uint64_t id, std::string_view value) {
  std::ranges::copy(value, checkpoint.records.put(table, id, value.size()));
}

/// The message of the Failure that `action` throws.
inline std::string failure_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "no failure";
}

class StoreFixture : public testing::Test {
 protected:
  void open() { store.emplace(location); }
  void close() { store.reset(); }
  std::string refusal() {
    return failure_of([&] { open(); });
  }

  void write(const LogWrite& change) { store->write_log({&change, 1}); }
  void append(std::string payload) { write({.entries = {command(std::move(payload))}}); }
  void load_checkpoint() {
    store->load_checkpoint([](Table, std::uint64_t, std::string_view) {});
  }

  test::FaultyDisk disk;
  Location location{disk.root() / "data", disk.root() / "logs" / "one", disk.env()};
  const Path state_folder = location.data_dir / "rookery-state";
  const Path log_folder = location.log_dir / "rookery-log";
  std::optional<Store> store;
};

}  // namespace rookery::store
