#include "server/store/wal_audit.hpp"

#include <endian.h>
#include <fmt/core.h>
#include <rocksdb/env.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

#include "base/log.hpp"
#include "server/store/folders.hpp"
#include "server/store/store.pb.h"
#include "server/store/wal_file.hpp"

namespace rookery::store {
namespace {

constexpr std::string_view mark_file = "MARK";
constexpr std::string_view accept_loss_file = "ACCEPT_LOSS";

// A WAL file consists of blocks of 32 KiB. A write is stored as one or more fragments, none of which crosses a block
// boundary. Each fragment has a header with a checksum, a length and a type. The body of a write starts with its first
// sequence number and the number of its changes.
constexpr std::size_t block_bytes = 32 << 10;
constexpr std::size_t length_offset = 4;
constexpr std::size_t type_offset = 6;
constexpr std::size_t header_bytes = 7;
constexpr std::size_t write_header_bytes = sizeof(Sequence) + sizeof(std::uint32_t);
constexpr std::uint32_t checksum_mask = 0xa282ead8;

enum class FragmentType : char { whole = 1, first = 2, middle = 3, last = 4 };

template <class Number>
Number little_endian(std::string_view bytes) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), sizeof(Number));
  return static_cast<Number>(le64toh(bits));
}

struct Fragment {
  FragmentType type;
  std::string_view body;
  std::string_view with_header;

  bool starts_write() const { return type == FragmentType::whole || type == FragmentType::first; }
  bool ends_write() const { return type == FragmentType::whole || type == FragmentType::last; }
  bool is_intact() const {
    return std::rotr(crc32c(with_header.substr(type_offset)), 15) + checksum_mask ==
           little_endian<std::uint32_t>(with_header);
  }
};

/// Returns the fragment at `offset`, if the bytes there have a valid type and length. The checksum is not verified.
std::optional<Fragment> fragment_at(std::string_view wal, std::size_t offset) {
  if (offset >= wal.size()) return std::nullopt;
  const std::string_view rest = wal.substr(offset, block_bytes - offset % block_bytes);
  if (rest.size() < header_bytes) return std::nullopt;
  const auto type = static_cast<FragmentType>(rest[type_offset]);
  if (type < FragmentType::whole || type > FragmentType::last) return std::nullopt;
  const std::size_t length = little_endian<std::uint16_t>(rest.substr(length_offset));
  if (header_bytes + length > rest.size()) return std::nullopt;
  return Fragment{type, rest.substr(header_bytes, length), rest.substr(0, header_bytes + length)};
}

struct Write {
  Sequence first = 0;
  std::uint32_t count = 0;
  std::size_t end = 0;  ///< The offset just after the write.
};

/// Returns the write at `offset`, if all its fragments are intact.
std::optional<Write> write_at(std::string_view wal, std::size_t offset) {
  std::string header;
  for (bool is_first = true;; is_first = false) {
    if (const std::size_t room = block_bytes - offset % block_bytes; room < header_bytes) offset += room;
    const auto fragment = fragment_at(wal, offset);
    if (!fragment || fragment->starts_write() != is_first || !fragment->is_intact()) return std::nullopt;
    header += fragment->body.substr(0, write_header_bytes - header.size());
    offset += fragment->with_header.size();
    if (fragment->ends_write()) break;
  }
  if (header.size() < write_header_bytes) return std::nullopt;
  return Write{little_endian<Sequence>(header), little_endian<std::uint32_t>(header.substr(sizeof(Sequence))), offset};
}

/// Whether a write with a sequence number above `reached + 1` starts anywhere from `offset` on. If so, the missing
/// write `reached + 1` had been synced, because a write starts only after the previous one is synced.
bool holds_later_write(std::string_view wal, std::size_t offset, Sequence reached) {
  // A torn payload can look like a header at nearly every byte. This bound on plausible sequence numbers saves
  // computing a checksum for each of them.
  const Sequence furthest = reached + (Sequence{1} << 32);
  for (; offset < wal.size(); ++offset) {
    const auto fragment = fragment_at(wal, offset);
    if (!fragment || !fragment->starts_write() || fragment->body.size() < sizeof(Sequence)) continue;
    const auto first = little_endian<Sequence>(fragment->body);
    if (first > reached + 1 && first < furthest && fragment->is_intact()) return true;
  }
  return false;
}

/// Returns the WAL files, oldest first.
std::vector<Path> list_wals(const Files& files, const Path& database) {
  std::vector<std::string> names = files.list(database);
  std::erase_if(names, [](const std::string& name) { return !is_wal(name); });
  std::ranges::sort(names, [](const std::string& left, const std::string& right) {
    return left.size() != right.size() ? left.size() < right.size() : left < right;
  });
  std::vector<Path> wals;
  wals.reserve(names.size());
  for (const std::string& name : names) wals.push_back(database / name);
  return wals;
}

/// The end of the unbroken series of writes with which the WAL files continue the tables.
struct IntactEnd {
  Sequence reached = 0;
  std::size_t file = 0;  ///< `file` and `offset` give the position just after the write that holds `reached`.
  std::size_t offset = 0;
  bool more_follows = false;  ///< Whether an intact write comes after a break in the series.
};

IntactEnd find_intact_end(const Files& files, const std::vector<Path>& wals, Sequence flushed) {
  IntactEnd intact{.reached = flushed};
  for (std::size_t file = 0; file < wals.size() && !intact.more_follows; ++file) {
    const std::string wal = files.read(wals[file]);
    std::size_t offset = 0;
    for (auto write = write_at(wal, 0); write && write->first <= intact.reached + 1; write = write_at(wal, offset)) {
      offset = write->end;
      // A write with a lower sequence number is skipped. Its file has been flushed, but not yet deleted.
      if (write->first == intact.reached + 1) intact = {intact.reached + write->count, file, offset};
    }
    intact.more_follows = holds_later_write(wal, offset, intact.reached);
  }
  return intact;
}

std::optional<std::string> find_loss(const Files& files, const Path& folder, const std::vector<Path>& wals,
                                     const IntactEnd& intact) {
  if (wals.empty()) return fmt::format("the write-ahead log (*.log) is missing from {}", database_in(folder).string());

  const Path mark_path = folder / mark_file;
  proto::Mark mark;
  const bool has_mark = files.exists(mark_path) && decode_with_checksum(files.read(mark_path), mark);
  if (intact.more_follows || (has_mark && mark.sequence() > intact.reached)) {
    return fmt::format("writes that were synced are lost: {} is damaged after byte {}, or a file next to it is missing",
                       wals[intact.file].string(), intact.offset);
  }
  if (has_mark) return std::nullopt;
  return fmt::format("{} is missing or damaged, so writes may be lost from the end of the log", mark_path.string());
}

/// Truncates the WAL files at the loss, or RocksDB could replay the writes that come after it. The newest file goes
/// first, so that after a crash in this function the next audit finds the same end.
void truncate_wals(const Files& files, const std::vector<Path>& wals, const IntactEnd& intact) {
  for (std::size_t remaining = wals.size(); remaining > intact.file; --remaining) {
    const std::size_t file = remaining - 1;
    const std::string wal = files.read(wals[file]);
    const Path copy = wals[file].string() + ".damaged";
    if (!files.exists(copy)) files.write(copy, wal);
    files.write(wals[file], std::string_view(wal).substr(0, file == intact.file ? intact.offset : 0));
  }
}

std::string encode_mark(Sequence synced) {
  proto::Mark mark;
  mark.set_sequence(synced);
  return encode_with_checksum(mark);
}

}  // namespace

bool loss_is_accepted(const Files& files, const Path& folder) { return files.exists(folder / accept_loss_file); }

Sequence audit_wal(const Files& files, const Path& folder, Sequence flushed) {
  const std::vector<Path> wals = list_wals(files, database_in(folder));
  const IntactEnd intact = find_intact_end(files, wals, flushed);
  if (const auto loss = find_loss(files, folder, wals, intact)) {
    const Path acceptance = folder / accept_loss_file;
    if (!loss_is_accepted(files, folder)) {
      throw Failure(fmt::format("{}; {}, or, to go on without the lost writes and all later ones, create the file {}",
                                *loss, restore_advice, acceptance.string()));
    }
    log::warning("{}; going on, because {} exists", *loss, acceptance.string());
    truncate_wals(files, wals, intact);
  }
  return intact.reached;
}

SyncMark::SyncMark(const Files& files, const Path& folder, Sequence synced) : path_(folder / mark_file) {
  files.write(path_, encode_mark(synced));
  if (loss_is_accepted(files, folder)) {
    files.remove_if_present(folder / accept_loss_file);
    files.sync_folder(folder);
  }
  require(files.env().NewRandomRWFile(path_, &file_, {}), path_);
}

SyncMark::~SyncMark() = default;

void SyncMark::advance(Sequence synced) { require(file_->Write(0, encode_mark(synced)), path_); }

}  // namespace rookery::store
