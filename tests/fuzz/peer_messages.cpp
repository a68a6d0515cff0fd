// A script is a sequence of steps. Each has a byte for its move and its peer, a byte for a length, and that many bytes.

#include "base/log.hpp"
#include "base/proto.hpp"
#include "fuzz/targets.hpp"
#include "member/replica/libraft.hpp"
#include "member/replica/replica.pb.h"
#include "member/replica/status.hpp"
#include "support/memory_host.hpp"
#include "wire/checkpoint.hpp"

namespace rookery::fuzz {
namespace {

namespace pb = replica::pb;

enum class Move : std::uint8_t { message, message_with_attachment, wait, relink, hold_disks, count };

constexpr std::uint64_t ensemble_id = 7;

/// Member 1 of three. The disks have the same numbers as the members.
class Subject final : public test::MemoryHost {
 public:
  explicit Subject(test::FakeClock& clock) : MemoryHost(clock, {.checkpoint_bytes = 200}, 1) {
    log::set_level(log::Level::error);
    settings.servers = parse_roster("server.1=a:1:2,server.2=b:1:2,server.3=c:1:2").value();
    const replica::Membership founders{ensemble_id, {{1, 1, true}, {2, 2, true}, {3, 3, true}}};
    const LogEntry first{1, EntryKind::membership, std::make_shared<const std::string>(founders.encode())};
    disk().begin_log_write({Vote{1, 0}, {}, 1, {first}});
    disk().finish_log_writes();
    start();
    for (const MemberId peer : {2, 3}) member().on_peer_up(peer);
  }

  const replica::Driver& driver() { return member().replica().driver(); }

  void play(std::uint8_t code, std::string_view bytes) {
    const MemberId peer = 2 + code % 2;
    switch (static_cast<Move>(code / 2 % static_cast<int>(Move::count))) {
      case Move::message:
        deliver(peer, bytes, /*has_attachment=*/false);
        break;
      case Move::message_with_attachment:
        deliver(peer, bytes, /*has_attachment=*/true);
        break;
      case Move::wait:
        return run_for(Millis(10) * bytes.size());
      case Move::relink:
        member().on_peer_down(peer);
        member().on_peer_up(peer);
        break;
      default:
        holds_log = holds_jobs = !holds_log;
    }
    settle();
  }

  replica::DiskId disk_id() override { return 1; }
  bool has_lanes(MemberId to) override { return to == 2; }
  void send(MemberId /*to*/, replica::PeerMessage message) override {
    pb::Envelope envelope;
    ROOKERY_CHECK(parse(envelope, message.envelope));
  }

 private:
  /// A member trusts the others with the commands in a batch, as it trusts its own log. So each batch in the message is
  /// replaced by a sound one. For the same reason a snapshot is received and stored, but never installed.
  void deliver(MemberId from, std::string_view bytes, bool has_attachment) {
    pb::Envelope envelope;
    if (!parse(envelope, bytes)) return member().on_peer_message(from, bytes);
    const std::string batch = state::registration({from, 1, 0}, 0);
    if (envelope.has_forward()) envelope.set_forward(batch);
    if (envelope.has_raft()) {
      for (pb::Raft::Entry& entry : *envelope.mutable_raft()->mutable_entries()) {
        if (entry.kind() == RAFT_COMMAND) entry.set_payload(batch);
      }
    }
    member().on_peer_message(from, envelope.SerializeAsString(), has_attachment ? batch : "");
  }
};

/// Writes messages whose numbers are near those of the member, because others would nearly all be ignored at once.
class Author {
 public:
  Author(Subject& subject, std::mt19937_64& random)
      : subject_(subject), log_(subject.driver().log()), random_(random) {}

  pb::Envelope write(MemberId from) {
    pb::Envelope envelope;
    envelope.set_ensemble(one_in(30) ? below(3) : log_.membership().ensemble);
    envelope.set_disk(one_in(30) ? below(5) : from);
    const std::uint64_t kind = below(20);
    if (kind < 12) {
      write_raft(*envelope.mutable_raft());
    } else if (kind < 14) {
      write_status(*envelope.mutable_status());
    } else if (kind < 16) {
      write_chunk(*envelope.mutable_chunk());
    } else if (kind == 16) {
      envelope.mutable_forward();
    } else if (kind == 17) {
      pb::Sessions& sessions = one_in(2) ? *envelope.mutable_touch() : *envelope.mutable_confirm();
      sessions.set_stamp(stamp());
      sessions.add_ids(stamp());
      sessions.add_notified(stamp());
    } else if (kind == 18) {
      one_in(2) ? envelope.set_receipt_request(stamp()) : envelope.mutable_receipt()->set_stamp(stamp());
    } else {
      one_in(2) ? envelope.set_transfer_leadership(below(4)) : envelope.set_inquiry(std::string(below(4), '\x08'));
    }
    return envelope;
  }

 private:
  std::uint64_t below(std::uint64_t end) { return random_() % end; }
  bool one_in(std::uint64_t times) { return below(times) == 0; }
  std::uint64_t near(std::uint64_t number) {
    if (one_in(50)) return random_();
    return one_in(3) ? number + below(5) - 2 : number;
  }
  std::int64_t stamp() {
    return static_cast<std::int64_t>(near(static_cast<std::uint64_t>(replica::stamp_of(subject_.now().steady))));
  }

  std::string membership() {
    replica::Membership membership{ensemble_id};
    for (MemberId id = 1; id <= 3; ++id) {
      if (!one_in(6)) membership.members.push_back({id, id, !one_in(6)});
    }
    return membership.encode();
  }

  void write_raft(pb::Raft& message) {
    constexpr std::array types{RAFT_APPEND_ENTRIES,      RAFT_APPEND_ENTRIES_RESULT, RAFT_REQUEST_VOTE,
                               RAFT_REQUEST_VOTE_RESULT, RAFT_TIMEOUT_NOW,           RAFT_INSTALL_SNAPSHOT};
    const replica::Driver& driver = subject_.driver();
    // The usual message is the one that the member's role has it wait for.
    const auto usual = driver.is_leader()     ? RAFT_APPEND_ENTRIES_RESULT
                       : driver.leader() == 0 ? RAFT_REQUEST_VOTE_RESULT
                                              : RAFT_APPEND_ENTRIES;
    message.set_type(one_in(3) ? types.at(below(types.size())) : usual);
    message.set_version(2);
    message.set_pre_vote(one_in(2));
    message.set_granted(!one_in(4));
    message.set_term(near(driver.term()));
    message.set_index(near(log_.last()));
    message.set_log_term(near(log_.term_at(message.index())));
    message.set_commit(near(log_.last()));
    message.set_rejected(one_in(4) ? near(log_.last()) : 0);
    message.set_is_commit_notice(one_in(10));
    message.set_is_keepalive(one_in(10));
    for (std::uint64_t left = below(3); left > 0 && message.type() == RAFT_APPEND_ENTRIES; --left) {
      pb::Raft::Entry& entry = *message.add_entries();
      entry.set_term(near(message.term()));
      entry.set_kind(static_cast<std::uint32_t>(one_in(2) ? below(5) : std::uint64_t{RAFT_COMMAND}));
      if (entry.kind() == RAFT_CHANGE) entry.set_payload(membership());
    }
  }

  void write_status(pb::Status& status) {
    status.set_stamp(stamp());
    status.set_echo(stamp());
    status.set_term(near(subject_.driver().term()));
    status.set_leads(one_in(2));
    status.set_replicates_to(true);
    status.set_applied(near(log_.last()));
    status.set_commit(near(log_.last()));
    status.set_past_lease_ns(static_cast<std::int64_t>(near(0)));
    status.set_unreported_ns(static_cast<std::int64_t>(near(0)));
    status.mutable_condition()->set_readiness(static_cast<std::uint32_t>(near(1)));
    status.mutable_condition()->set_ailment(static_cast<std::uint32_t>(near(0)));
  }

  void write_chunk(pb::Chunk& chunk) {
    chunk.set_transfer(1);
    chunk.set_number(below(3));
    chunk.set_is_probe(one_in(6));
    pb::PositionRecord position;
    position.set_index(near(log_.last() + 2));
    position.set_term(near(subject_.driver().term()));
    position.set_membership(membership());
    if (chunk.number() == 0) {
      chunk.set_records(wire::encode(wire::CheckpointRecord{Table::position, near(0), position.SerializeAsString()}));
    } else if (one_in(2)) {
      chunk.set_records(wire::encode(wire::CheckpointRecord{static_cast<Table>(below(8)), near(0), "value"}));
    }
  }

  Subject& subject_;
  const replica::Log& log_;
  std::mt19937_64& random_;
};

}  // namespace

void peer_messages(std::string_view input) {
  test::FakeClock clock;
  Subject subject(clock);
  while (input.size() >= 2) {
    const std::string_view bytes = input.substr(2, static_cast<std::uint8_t>(input[1]));
    const LogIndex committed = subject.driver().committed();
    const Term term = subject.driver().log().term_at(committed);
    subject.play(static_cast<std::uint8_t>(input[0]), bytes);
    input.remove_prefix(2 + bytes.size());

    const replica::Log& log = subject.driver().log();
    ROOKERY_CHECK(subject.driver().committed() >= committed && subject.driver().committed() <= log.last());
    ROOKERY_CHECK(committed < log.first() || log.term_at(committed) == term);
  }
  // Whatever the member has stored, it must be able to start from it.
  subject.holds_log = subject.holds_jobs = false;
  subject.restart();
}

std::string random_peer_script(std::mt19937_64& random) {
  test::FakeClock clock;
  Subject subject(clock);
  Author author(subject, random);
  std::string script;
  for (int step = 0; step < 60; ++step) {
    const auto move = random() % 4 != 0 ? Move::message : static_cast<Move>(random() % static_cast<int>(Move::count));
    const std::uint64_t peer = random() % 2;
    std::string bytes =
        move == Move::wait ? std::string(random() % 2 == 0 ? 3 : 200, ' ') : author.write(2 + peer).SerializeAsString();
    bytes.resize(std::min<std::size_t>(bytes.size(), 255));
    const auto code = static_cast<std::uint8_t>(2 * static_cast<std::uint64_t>(move) + peer);
    subject.play(code, bytes);
    script += static_cast<char>(code);
    script += static_cast<char>(bytes.size());
    script += bytes;
  }
  return script;
}

}  // namespace rookery::fuzz
