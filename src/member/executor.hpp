#pragma once

#include <cstdint>
#include <optional>

#include "member/checkpointer.hpp"
#include "member/requests/client_sessions.hpp"

namespace rookery::member {

/// Applies the committed entries, a slice at a time. For each command it changes the state, publishes the changes to
/// the history and the watches, and then answers the client. So a client hears of a change before it can see it.
///
/// A large transaction pauses in either of the first two stages. It stays atomic for readers, because no event leaves
/// until all its changes are made, and no reply shows a changed node until all its events are out. Meanwhile clients
/// can read the nodes that it has not changed, as of the zxid before it.
class Executor {
 public:
  Executor(Service& service, Host& host, replica::Replica& replica, Proposals& proposals, const BufferBudget& budget,
           Pipeline& pipeline, ClientSessions& clients, Checkpointer& checkpointer)
      : service_(service),
        host_(host),
        replica_(replica),
        proposals_(proposals),
        budget_(budget),
        pipeline_(pipeline),
        clients_(clients),
        checkpointer_(checkpointer) {}

  bool has_work() const { return batch_ || (replica_.driver().has_entries_to_apply() && !checkpointer_.is_behind()); }
  /// The last entry that was taken from the log is only partly applied.
  bool is_inside_entry() const { return batch_.has_value(); }
  /// Does one slice, and returns whether there was anything to do. `readers_wait` says that streams or requests wait
  /// for a moment between two transactions.
  bool run(bool readers_wait);

  /// The leader's time in the last entry, and when that entry was applied here.
  const std::optional<Now>& last_stamp() const { return last_stamp_; }

 private:
  enum class Stage : std::uint8_t { between_commands, copying, changing, publishing };

  bool must_pause() const;
  void step(state::Slice& slice);
  void begin_entry();
  void begin_command();
  bool copy_value(state::Slice& slice);
  void on_changed(const state::Outcome& outcome);
  bool publish(state::Slice& slice);
  bool copy_into_history(state::Slice& slice);
  void finish_command();
  std::string describe_step() const;

  Service& service_;
  Host& host_;
  replica::Replica& replica_;
  Proposals& proposals_;
  const BufferBudget& budget_;
  Pipeline& pipeline_;
  ClientSessions& clients_;
  Checkpointer& checkpointer_;

  std::optional<state::Batch> batch_;  ///< The batch that is being applied.
  bool batch_is_ours_ = false;
  std::optional<Now> last_stamp_;

  // The present command, or the last one of the batch so far.
  Stage stage_ = Stage::between_commands;
  std::optional<state::Command> command_;
  replica::Ticket ticket_;
  std::uint32_t next_command_ = 0;
  Zxid zxid_before_{};
  std::string_view large_data_;  ///< The command's data, if that is copied in pieces before the command runs.
  state::Value copy_;
  std::size_t copied_bytes_ = 0;
  state::Outcome outcome_;
  Buffer reply_;
  ClientSession* waiting_ = nullptr;
  std::size_t next_change_ = 0;
  bool is_appending_ = false;  ///< The data of the change before `next_change_` is not all in the history.
  bool is_firing_ = false;     ///< The watches of the change before `next_change_` have not all fired.

  Instant paused_first_;  ///< When the present transaction first paused.
  Instant readers_until_;
};

}  // namespace rookery::member
