#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "member/requests/proposals.hpp"
#include "wire/operations.hpp"

namespace rookery::member {

/// Takes each client's requests in order, and answers them in order.
///
/// A read is answered at once, unless a write of the same client is ahead of it. The read then waits for that write,
/// and runs before the client's next write is applied. It does not keep later writes from entering the log.
class Pipeline {
 public:
  Pipeline(Service& service, Host& host, replica::Replica& replica, Proposals& proposals)
      : service_(service), host_(host), replica_(replica), proposals_(proposals) {}

  /// The room in the buffers that all clients share.
  struct Room {
    bool is_short = false;   ///< Large requests and replies must wait.
    std::size_t left = 0;    ///< The bytes that are left under maxBufferBytes.
    std::size_t wanted = 0;  ///< Set by `advance` to the size of a reply that waits because it is larger than `left`.
  };

  /// Takes the client's requests until one of them must wait, and returns what it waits for.
  Wait advance(ClientSession& client, Room& room);

  /// Answers the client's write, which has just been applied, and then the reads that waited for it.
  void complete(ClientSession& client, replica::Ticket ticket, const state::Outcome& outcome, std::string_view body);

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

  Wait take_frames(ClientSession& client, Room& room, std::size_t& taken);
  Wait await_rest_of_frame(ClientSession& client, const wire::Frame& frame, const Room& room);
  void refuse_long_frame(ClientSession& client, const wire::Frame& frame);
  MustWait take_first_frame(ClientSession& client, std::string_view frame);
  MustWait take_request(ClientSession& client, std::string_view frame, Room& room);
  MustWait take_read(ClientSession& client, wire::RequestHeader header, std::string_view body, Room& room);
  MustWait take_write(ClientSession& client, wire::RequestHeader header, const state::Proposal& proposal);
  MustWait take_exclusive(ClientSession& client, wire::Kind kind, wire::RequestHeader header, std::string_view body,
                          const Room& room);
  MustWait take_ensemble_request(ClientSession& client, wire::RequestHeader header, std::string_view body);
  MustWait take_control(ClientSession& client, wire::RequestHeader header, std::string_view body, const Room& room);
  void defer(ClientSession& client, wire::RequestHeader header, std::string_view body);
  MustWait refuse(ClientSession& client, wire::RequestHeader header, std::string_view body, Error error);

  // The handlers of the ROOKERY_CONTROL rows in wire/operations.def.
  MustWait take_auth(ClientSession& client, wire::RequestHeader header, wire::Raw body, const Room& room);
  MustWait take_sasl(ClientSession& client, wire::RequestHeader header, wire::Raw body, const Room& room);
  MustWait take_set_watches(ClientSession& client, wire::RequestHeader header, wire::Raw body, const Room& room);
  MustWait take_read_checkpoint(ClientSession& client, wire::RequestHeader header, wire::Raw body, const Room& room);

  void answer_write(ClientSession& client, const RequestQueue::Request& write, const state::Outcome& outcome,
                    std::string_view body);
  void run_queued_reads(ClientSession& client);

  Service& service_;
  Host& host_;
  replica::Replica& replica_;
  Proposals& proposals_;
  std::deque<Deferred> deferred_;
  watch::CatchUp::Permits catch_up_permits_;
  std::uint64_t untimed_reads_ = 0;  ///< The reads of one burst are timed together, with one look at the clock.
  bool is_turn_over_ = false;        ///< The last request has used up its client's time.
};

}  // namespace rookery::member
