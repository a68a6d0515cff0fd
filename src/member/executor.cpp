#include "member/executor.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "member/requests/audit.hpp"
#include "member/requests/lookahead.hpp"
#include "member/state/legacy.hpp"

namespace rookery::member {
namespace {

using Effect = state::Outcome::Effect;

/// One call of `run` does at most this many slices of work, even if time is left.
constexpr std::size_t most_slices = 8;
/// The clock is read after about this much work, in the units of state::Slice.
constexpr std::size_t work_between_clocks = 64;
/// After a large transaction, the readers that have waited get as much time as it took, up to this much.
constexpr Millis longest_time_for_readers{100};

}  // namespace

bool Executor::run(bool readers_wait) {
  TurnTimer& timer = service_.timer;
  if (!batch_) checkpointer_.start_if_due();
  if (!has_work() || (readers_wait && stage_ == Stage::between_commands && timer.last() < readers_until_)) return false;
  service_.event_sender.set_room(budget_.event_room());

  const bool was_paused = service_.is_mid_transaction();
  const Instant end = timer.last() + slice_time;
  const std::size_t slice_work = service_.settings.transaction_slice;
  std::size_t work = 0;
  std::size_t work_at_clock = 0;
  while (has_work() && !must_pause() && work < most_slices * slice_work && timer.last() < end) {
    state::Slice slice(slice_work);
    step(slice);
    work += std::max<std::size_t>(slice.done(), 1);
    if (work - work_at_clock >= work_between_clocks) {
      work_at_clock = work;
      timer.lap([this] { return describe_step(); });
    }
    if (stage_ != Stage::between_commands) continue;
    if (was_paused) timer.lap([this] { return "the end of " + describe_step(); });
    if (batch_ && batch_->at_end()) batch_.reset();
    if (!batch_) checkpointer_.start_if_due();
    if (was_paused) {
      readers_until_ =
          timer.last() + std::min<Instant::duration>(timer.last() - paused_first_, longest_time_for_readers);
      break;
    }
  }
  timer.lap("applying the log");
  if (stage_ != Stage::between_commands && !was_paused) paused_first_ = timer.last();
  service_.totals.watch_events = service_.watches.sent_events();
  return true;
}

/// Applying pauses while much output waits for a flush. Otherwise even watchers that read quickly would fall behind. A
/// large transaction does not pause if its events can be sent later from the history, because all other writes wait for
/// it.
bool Executor::must_pause() const {
  // A long read that was queued behind the last write has begun. The tree must not change until it is done.
  if (pipeline_.has_long_read()) return true;
  if (stage_ != Stage::between_commands && budget_.can_defer_events()) return false;
  return service_.outbox.unflushed_bytes() >= budget_.flush_bytes();
}

/// Begins an entry, or takes the next command as far as the slice allows.
void Executor::step(state::Slice& slice) {
  if (!batch_) return begin_entry();
  state::Machine& machine = service_.machine;
  std::optional<state::Outcome> outcome;
  if (stage_ == Stage::between_commands) begin_command();
  if (stage_ == Stage::copying) {
    const bool is_copied = large_data_.empty() || copy_value(slice);
    if (!is_copied) return;
    zxid_before_ = machine.last_zxid();
    stage_ = Stage::changing;
    outcome = machine.start(*batch_, *command_, reply_, slice);
    if (!large_data_.empty()) machine.offer_copy({}, {});  // A write that has failed has not taken the copy.
  } else if (stage_ == Stage::changing) {
    outcome = machine.resume(*batch_, *command_, reply_, slice);
  }
  if (outcome) on_changed(*outcome);

  const bool is_published = stage_ == Stage::publishing && publish(slice);
  if (is_published) return finish_command();
  service_.zxid_before_transaction = zxid_before_;
}

void Executor::begin_entry() {
  command_.reset();
  const std::optional<LogEntry> entry = replica_.driver().take_committed(service_.now.steady);
  if (!entry) return;
  checkpointer_.note_entry(entry->payload->size());
  const state::Batch& batch = batch_.emplace(*entry);
  next_command_ = 0;
  const bool is_admitted = service_.machine.admit(batch);
  if (!is_admitted) return batch_.reset();
  if (batch.unix_ms != 0) last_stamp_ = {service_.now.steady, batch.unix_ms};
  batch_is_ours_ = replica_.proposer().claim(batch, service_.now.steady);
}

void Executor::begin_command() {
  if (next_command_ % lookahead == 0) prefetch_for_writes(service_.machine.tree(), *batch_);
  ticket_ = {batch_->id.number, next_command_};
  ++next_command_;
  const state::Command& command = command_.emplace(batch_->next());
  reply_.clear();
  stage_ = Stage::copying;
  large_data_ = command.body.size() > limits::large_value_bytes ? state::data_of_write(command.op, command.body) : "";
}

/// Copies one piece of a large value. Once the copy is whole, it is offered to the tree, and this returns true.
bool Executor::copy_value(state::Slice& slice) {
  if (copied_bytes_ == 0) copy_ = state::Value::unfilled(large_data_.size());
  const std::string_view piece = large_data_.substr(copied_bytes_, limits::copy_piece_bytes);
  copy_.fill(copied_bytes_, piece);
  copied_bytes_ += piece.size();
  slice.add_copy(piece.size());
  if (copied_bytes_ < large_data_.size()) return false;
  copied_bytes_ = 0;
  service_.machine.offer_copy(large_data_, std::exchange(copy_, {}));
  return true;
}

void Executor::on_changed(const state::Outcome& outcome) {
  outcome_ = outcome;
  stage_ = Stage::publishing;
  next_change_ = 0;
  waiting_ = batch_is_ours_ ? proposals_.on_applied(ticket_) : nullptr;
  if (outcome.effect == Effect::none) return;

  if (outcome.effect == Effect::new_timeline) {
    replica_.session_tracker().on_all_sessions_ended();
    service_.history.start_anew(service_.machine.last_zxid());
    next_change_ = service_.machine.changes().size();  // The new history begins after these changes.
    return;
  }
  // This closes the session's old connection. A client that ends its own session stays connected, so that it gets the
  // events for its ephemeral nodes and then the reply.
  clients_.assign(outcome.session, waiting_);
  replica_.session_tracker().on_session_changed(outcome.session, service_.now.steady);
  if (outcome.effect == Effect::attached) {
    if (waiting_ != nullptr) service_.addresses.on_session_attached(outcome.session, waiting_->address);
    return;
  }
  service_.addresses.on_session_ended(outcome.session);
  // An expiry that is replayed from the log at a start was counted by the previous run.
  if (replica_.is_serving() && command_->op != wire::OpCode::close_session) ++service_.totals.expired_sessions;
}

/// Returns false if the slice is over before all the changes have been published.
bool Executor::publish(state::Slice& slice) {
  const std::span<const state::Change> changes = service_.machine.changes();
  const state::Stamp stamp{service_.machine.last_zxid(), batch_->unix_ms};
  if (is_firing_) is_firing_ = !service_.watches.resume_firing(slice);
  for (; !is_firing_ && next_change_ < changes.size(); ++next_change_) {
    if (!copy_into_history(slice) || slice.is_over()) return false;
    const state::Change& change = changes[next_change_];
    slice.add_node(change.path.size());
    is_appending_ = change.data.value_or("").size() > limits::large_value_bytes;
    if (!is_appending_) slice.add_copy(change.data.value_or("").size());
    if (service_.settings.audit && batch_is_ours_) {
      slice.add(work_between_clocks + change.acl->encoded.size() / 32);
      audit_change(waiting_, *command_, change);
    }

    service_.hot_paths.begin_change();
    service_.streams.wake(change.path, stamp.zxid);
    const watch::Cursor begin = service_.history.head();
    if (is_appending_) {
      service_.history.begin_large_append(change, stamp);
    } else {
      service_.history.append(change, stamp);
    }
    is_firing_ = !service_.watches.fire(change, stamp.zxid, begin, service_.history.head(), slice);
  }
  return !is_firing_ && copy_into_history(slice);
}

/// Copies one piece of the last change's data, if that is large. Returns true once all of it is in the history.
bool Executor::copy_into_history(state::Slice& slice) {
  if (!is_appending_) return true;
  slice.add_copy(limits::copy_piece_bytes);
  is_appending_ = !service_.history.copy_piece();
  return !is_appending_;
}

void Executor::finish_command() {
  stage_ = Stage::between_commands;
  service_.zxid_before_transaction.reset();
  if (service_.settings.audit && batch_is_ours_) audit_outcome(waiting_, *command_, outcome_.error, reply_.view());
  if (std::optional<state::Changes> changes = service_.machine.take_large_changes()) {
    host_.run_in_background(
        replica::Resource::processor, [dropped = std::make_shared<state::Changes>(std::move(*changes))] {}, nullptr);
  }
  if (waiting_ != nullptr) {
    if (command_->czxid_prefix) state::legacy::answer_as_multi(command_->op, outcome_, reply_);
    pipeline_.complete(*waiting_, ticket_, outcome_, reply_.view());
  }
  if (reply_.capacity() > limits::batch_bytes) reply_ = Buffer();
}

std::string Executor::describe_step() const {
  if (!batch_ || !command_) return "reading a log entry";
  if (command_->op == state::command::expire_session) return "the expiry of a session";
  if (command_->caller == state::Command::no_caller) return "a command of the server itself";
  const state::Caller& caller = batch_->caller_of(*command_);
  const auto address = std::ranges::find(caller.identities, "ip", &Identity::scheme);
  return describe_request(command_->op, wire::path_of(command_->op, command_->body), caller.session,
                          address == caller.identities.end() ? "" : address->id);
}

}  // namespace rookery::member
