#include "member/checkpointer.hpp"

#include <algorithm>
#include <utility>

namespace rookery::member {
namespace {

/// A quiet server still trims its log and its history this often.
constexpr std::chrono::minutes longest_interval{1};
/// After this long without a write, a smaller checkpoint is taken. It frees the memory of the log and the history.
constexpr Millis lull{500};
/// Writes wait for a checkpoint for at most this long, and then go on as far as memory allows.
constexpr Millis longest_wait{500};
constexpr std::size_t slice_bytes = 128 * limits::kib;
/// The changed sessions are gathered in one step, so a checkpoint starts before there are more than this.
constexpr std::size_t most_changed_sessions = 16'384;

std::size_t bytes_of(const Checkpoint& checkpoint) {
  std::size_t bytes = checkpoint.records.bytes();
  for (const HistoryBlock& block : checkpoint.new_blocks) bytes += block.bytes->size();
  return bytes;
}

}  // namespace

replica::Position load_checkpoint(Service& service, Host& host) {
  replica::Position position;
  bool has_history = false;
  state::CheckpointLoader loader(service.machine);
  host.load_checkpoint([&](Table table, std::uint64_t id, std::string_view value) {
    if (table == Table::position) {
      position = replica::Position::decode(value);
    } else if (table == Table::history_index) {
      service.history.load(id, value);
      has_history = true;
    } else {
      loader.load(table, id, value);
    }
  });
  loader.finish();
  if (!has_history) service.history.start_anew(service.machine.last_zxid());
  return position;
}

std::size_t Checkpointer::unsaved_bytes() const {
  return std::max({log_bytes_, service_.machine.tree().dirty().bytes(), service_.history.unsaved_bytes()});
}

/// Writes wait briefly for a checkpoint, which keeps memory low under a flood. When the disk stalls, they go on for as
/// long as memory allows, so that clients feel nothing until the disk is back or the member has stepped aside.
std::size_t Checkpointer::most_unsaved_bytes() const {
  const Settings& settings = service_.settings;
  const std::size_t usual = 2 * settings.checkpoint_bytes;
  if (service_.now.steady - last_started_ < longest_wait) return usual;
  return std::max<std::size_t>(usual,
                               std::min<std::uint64_t>(16 * settings.checkpoint_bytes, settings.max_tree_bytes / 4));
}

void Checkpointer::start_if_due() {
  if (position_ || replica_.driver().applied().index == 0) return;
  const bool is_stale =
      (log_bytes_ > 0 || service_.history.has_trimmed()) && service_.now.steady - last_started_ >= longest_interval;
  // A restarted member applies no entry until it has a quorum, so it must find the other members from its checkpoint
  // and zoo.cfg alone. A roster that differs from zoo.cfg is therefore saved at once.
  const state::Machine& machine = service_.machine;
  const bool has_new_roster =
      saved_roster_version_ != machine.roster_version() && machine.roster() != service_.settings.servers;
  saved_roster_version_ = machine.roster_version();
  const bool is_wanted = service_.checkpoint_saved < service_.checkpoint_wanted;
  const std::size_t enough = service_.settings.checkpoint_bytes / (service_.now.steady - last_entry_ >= lull ? 4 : 1);
  const bool is_enough = unsaved_bytes() >= enough || machine.changed_session_count() >= most_changed_sessions;
  if (!is_stale && !has_new_roster && !is_wanted && !was_slow_ && !is_enough) return;

  service_.timer.lap("applying the log");
  last_started_ = service_.now.steady;
  log_bytes_ = 0;
  position_ = replica_.driver().applied();

  // Growing the records later would copy them. The history's index takes a small fraction of the history's size.
  checkpoint_.records.reserve(machine.tree().dirty().bytes() + service_.history.unsaved_bytes() / 8 + limits::mib);
  checkpoint_.records.put(Table::position, 0, position_->encode());
  service_.history.write_to(checkpoint_);
  writer_.emplace(service_.machine, checkpoint_.records);
  service_.timer.lap("starting a checkpoint");
}

void Checkpointer::gather() {
  const Instant end = service_.timer.last() + slice_time;
  constexpr int most_slices = 4;
  for (int slices = 0; writer_ && slices < most_slices && service_.timer.last() < end; ++slices) {
    is_whole_ = writer_->gather(slice_bytes);
    service_.timer.lap("gathering a checkpoint");
    if (is_whole_) writer_.reset();
  }
  // An entry can be committed and applied before this member's own disk has it. The checkpoint waits for the disk,
  // because the stored log must never end before the stored checkpoint.
  if (!is_whole_ || replica_.driver().log().durable() < position_->index) return;
  is_whole_ = false;
  replica_.health().on_checkpoint_started(bytes_of(checkpoint_), service_.now.steady);
  host_.save(std::exchange(checkpoint_, {}));
}

void Checkpointer::on_saved() {
  ROOKERY_CHECK(position_.has_value());
  replica_.health().on_checkpoint_saved();
  was_slow_ = service_.now.steady - last_started_ >= replica::checkpoint_time_limit / 2;
  service_.history.saved();
  service_.checkpoint_saved = position_->index;
  replica_.compact(*position_, service_.settings.checkpoint_bytes);
  position_.reset();
}

}  // namespace rookery::member
