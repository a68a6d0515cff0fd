#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "member/requests/buffer_budget.hpp"
#include "member/requests/proposals.hpp"
#include "wire/operations.hpp"

namespace rookery::member {

/// Takes each client's requests in order, and answers them in order.
///
/// A read is answered at once, unless a write of the same client is ahead of it. The read then waits for that write,
/// and runs before the client's next write is applied. It does not keep later writes from entering the log.
///
/// A read that has to wait for the member, such as for buffer space, is queued in the same way. The member then goes on
/// reading the client's input, and answers its pings out of order, so that the client keeps its connection.
class Pipeline {
 public:
  Pipeline(Service& service, Host& host, replica::Replica& replica, Proposals& proposals, BufferBudget& budget)
      : service_(service), host_(host), replica_(replica), proposals_(proposals), budget_(budget) {}

  /// One client's turn: what it may do, and what it has done.
  struct Turn {
    /// The bytes of pipelined writes that the client may still propose. The last write may take this below zero.
    std::int64_t write_bytes = 0;
    Instant ends;

    std::size_t work = 0;  ///< In units of about one small read.
    std::size_t work_at_clock = 0;
    std::uint64_t reads = 0;  ///< The reads that were answered at once. They are timed together.
    wire::OpCode last_op = wire::OpCode::error;
    std::optional<Wait> reads_wait;  ///< What the first queued read waits for, if no write is ahead of it.
  };

  /// A turn with this much work counts as long.
  static constexpr std::size_t heavy_turn_work = 128;

  /// Takes the client's requests until one of them must wait, and returns what it waits for.
  Wait advance(ClientSession& client, Turn& turn);

  /// Answers the client's write, which has just been applied, and then the reads that waited for it.
  void complete(ClientSession& client, replica::Ticket ticket, const state::Outcome& outcome, std::string_view body);

  /// While a long read is under way, no command may be applied.
  bool has_long_read() const { return long_reader_ != nullptr; }
  void continue_long_read();
  bool may_begin_long_read() const;
  /// Says whether commands wait to be applied. They then get as much time as the last long read has taken.
  void set_has_commands(bool has_commands) { has_commands_ = has_commands; }
  /// Must be called before a client is released.
  void forget(const ClientSession& client);

  /// A request that the Inspector answers, over several turns.
  struct Deferred {
    std::uint64_t client_serial = 0;
    wire::RequestHeader header;
    std::string body;
  };
  bool has_deferred() const { return !deferred_.empty(); }
  Deferred take_deferred();
  void answer_deferred(ClientSession& client, wire::RequestHeader header, Error error, std::string_view body);

 private:
  /// Empty if the request was taken. Otherwise it stays in the input, and this is what it waits for.
  using MustWait = std::optional<Wait>;

  Wait take_frames(ClientSession& client, Turn& turn, std::size_t& taken);
  bool is_over(Turn& turn, std::size_t bytes);
  Wait await_rest_of_frame(ClientSession& client, const wire::Frame& frame, const Turn& turn);
  Wait refuse_long_frame(ClientSession& client, const wire::Frame& frame);
  Wait continue_word(ClientSession& client);
  MustWait take_first_frame(ClientSession& client, std::string_view frame);
  MustWait take_request(ClientSession& client, std::string_view frame, Turn& turn);
  MustWait take_read(ClientSession& client, wire::RequestHeader header, std::string_view body, Turn& turn);
  MustWait queue_read(ClientSession& client, wire::RequestHeader header, std::string_view body);
  MustWait start_read(ClientSession& client, wire::RequestHeader header, std::string_view body);
  bool may_overtake(const ClientSession& client, std::string_view ping, const Turn& turn) const;
  MustWait prepare_write(ClientSession& client, wire::RequestHeader header, std::string_view body, Turn& turn);
  MustWait take_write(ClientSession& client, wire::RequestHeader header, const state::Proposal& proposal, Turn& turn);
  MustWait take_exclusive(ClientSession& client, wire::Kind kind, wire::RequestHeader header, std::string_view body,
                          Turn& turn);
  MustWait take_ensemble_request(ClientSession& client, wire::RequestHeader header, std::string_view body, Turn& turn);
  MustWait take_control(ClientSession& client, wire::RequestHeader header, std::string_view body);
  void defer(ClientSession& client, wire::RequestHeader header, std::string_view body);
  MustWait refuse(ClientSession& client, wire::RequestHeader header, std::string_view body, Error error);

  // The handlers of the ROOKERY_CONTROL rows in wire/operations.def.
  MustWait take_auth(ClientSession& client, wire::RequestHeader header, wire::Raw body);
  MustWait take_sasl(ClientSession& client, wire::RequestHeader header, wire::Raw body);
  MustWait take_set_watches(ClientSession& client, wire::RequestHeader header, wire::Raw body);
  MustWait take_read_checkpoint(ClientSession& client, wire::RequestHeader header, wire::Raw body);

  void answer_write(ClientSession& client, const RequestQueue::Request& write, const state::Outcome& outcome,
                    std::string_view body);
  void run_reads_before_write(ClientSession& client);
  MustWait run_last_reads(ClientSession& client, Turn& turn);
  void answer_queued_read(ClientSession& client, bool is_short_of_room);

  Service& service_;
  Host& host_;
  replica::Replica& replica_;
  Proposals& proposals_;
  BufferBudget& budget_;
  std::deque<Deferred> deferred_;
  watch::CatchUp::Permits catch_up_permits_;

  ClientSession* long_reader_ = nullptr;
  Instant long_read_began_;
  Instant next_long_read_;
  bool has_commands_ = false;
};

}  // namespace rookery::member
