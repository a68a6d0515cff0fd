#include "offline/backup_file.hpp"

#include <fmt/core.h>

#include "base/proto.hpp"
#include "member/state/checkpoint.hpp"
#include "member/state/state.pb.h"
#include "offline/compression.hpp"
#include "wire/checkpoint.hpp"

namespace rookery::offline {
namespace {

constexpr std::string_view first_line = "Rookery backup, format 1\n";
constexpr std::string_view any_format = "Rookery backup, format ";

/// Reads the pages of a backup file, and verifies their checksums.
class PageReader {
 public:
  explicit PageReader(const Path& path) : path_(path), file_(path), sum_(crc_sum(first_line)) {
    const std::string line = file_.read(first_line.size());
    if (line == first_line) return;
    throw Failure(fmt::format("{} {}", path.string(),
                              line.size() == first_line.size() && line.starts_with(any_format)
                                  ? "is in a format that this release does not know"
                                  : "is not a Rookery backup"));
  }

  /// Returns the next page, which is empty at the end of the file.
  std::string next(const Progress& progress) {
    start_ = file_.offset();
    std::string page = take(take_number());
    const std::uint32_t expected = sum_;
    const std::uint32_t stored = take_number();
    require(stored == expected, "a checksum is wrong");
    require(!page.empty() || file_.offset() == file_.size(), "it goes on after its end");
    progress("Reading the backup", file_.offset(), file_.size());
    return page;
  }

  void require(bool holds, std::string_view fault) const {
    if (!holds) throw Failure(fmt::format("{} is damaged from byte {} on: {}", path_.string(), start_, fault));
  }

 private:
  std::uint32_t take_number() { return wire::load<std::uint32_t>(take(sizeof(std::uint32_t)).data()); }

  std::string take(std::size_t size) {
    require(size <= file_.size() - file_.offset(), "it is cut short");
    std::string bytes = file_.read(size);
    require(bytes.size() == size, "it is cut short");
    sum_ = crc_sum(bytes, sum_);
    return bytes;
  }

  Path path_;
  InputFile file_;
  std::uint32_t sum_;
  std::uint64_t start_ = 0;  ///< The offset of the page that is being read.
};

}  // namespace

BackupWriter::BackupWriter(NewFile& file) : file_(file) { write(first_line); }

void BackupWriter::add(std::string_view records) {
  write(wire::encode(records));
  write(wire::encode(sum_));
}

BackupSummary BackupWriter::finish(const Progress& progress) {
  add({});
  file_.flush();
  const BackupSummary summary = read_backup(file_.draft(), ignore_record, progress);
  file_.commit();
  return summary;
}

void BackupWriter::write(std::string_view bytes) {
  sum_ = crc_sum(bytes, sum_);
  file_.write(bytes);
}

BackupSummary read_backup(const Path& path, const VisitRecord& visit, const Progress& progress) {
  PageReader pages(path);
  BackupSummary summary;
  state::pb::StateRecord counters;
  std::pair<Table, std::uint64_t> last{};
  for (std::string page = pages.next(progress); !page.empty(); page = pages.next(progress)) {
    for (wire::Reader reader(page); !reader.rest().empty();) {
      const auto [table, id, value] = reader.read<wire::CheckpointRecord>();
      pages.require(reader.ok() && std::pair(table, id) > last, "its records are out of order");
      pages.require(table <= Table::history_index, "it has records of a later release");
      last = {table, id};
      if (table == Table::position || table == Table::history_index) continue;
      if (table == Table::state) pages.require(parse(counters, value), "a record is malformed");
      if (table == Table::nodes) ++summary.nodes;
      visit(table, id, value);
    }
  }
  pages.require(summary.nodes > 0 && counters.ensemble() != 0, "it holds no ensemble's state");
  summary.zxid = Zxid{counters.last_zxid()};
  return summary;
}

void load_backup(const Path& path, state::Machine& machine, const Progress& progress) {
  state::CheckpointLoader loader(machine);
  read_backup(path, std::bind_front(&state::CheckpointLoader::load, &loader), progress);
  loader.finish();
}

}  // namespace rookery::offline
