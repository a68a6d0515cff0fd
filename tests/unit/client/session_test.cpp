// Tests the protocol without sockets. The test plays the server and the clock, so it can cause situations that are hard
// to arrange with real ones.

#include "client/session.hpp"

#include "fixture.hpp"
#include "wire/operations.hpp"
#include "wire/stream.hpp"

namespace rookery::client {
namespace {

using test::ElementsAre;
using wire::OpCode;

struct Sent {
  wire::RequestHeader header;
  std::string body;
};

struct TestCall final : Call {
  void complete(const Answer& answer) override { result = answer.error; }

  std::optional<Error> result;
};

class Protocol : public ::testing::Test {
 protected:
  static constexpr Millis timeout{12'000};

  Protocol() { connect(); }

  /// Bytes arrive one at a time, so that every frame is cut at every place.
  template <class... Fields>
  void arrive(const Fields&... fields) {
    Buffer frame;
    wire::write_frame(frame, fields...);
    for (const char& byte : frame.view()) {
      input.append({&byte, 1});
      session.receive(input, now);
    }
  }

  std::vector<Sent> sent() {
    std::vector<Sent> requests;
    for (Buffer& output = session.output(now); !output.empty();) {
      const wire::Frame frame = wire::peek_frame(output.view(), SIZE_MAX);
      wire::Reader reader(frame.body);
      requests.push_back({reader.read<wire::RequestHeader>(), std::string(reader.rest())});
      output.consume(frame.size);
    }
    return requests;
  }

  template <class... Fields>
  void answer(const Sent& request, std::int64_t zxid, const Fields&... fields) {
    arrive(wire::ReplyHeader{request.header.xid, Zxid{zxid}}, fields...);
  }

  void connect(std::int64_t zxid = 1) {
    session.disconnect("cut", now);
    input.clear();
    session.dial({"server", 2181}, now + timeout);
    session.connected(now);
    session.output(now).clear();
    arrive(wire::ConnectReply{0, static_cast<std::int32_t>(timeout.count()), SessionId{7}, "0123456789abcdef"});
    answer(sent().at(0), zxid, wire::DataReply{wire::extension_names()});
  }

  std::shared_ptr<TestCall> submit(Request request) {
    auto call = std::make_shared<TestCall>();
    call->request = std::move(request);
    session.submit(call);
    return call;
  }

  void add_watch(const std::string& path, std::int64_t zxid) {
    submit(encode(op::AddWatch(path, WatchMode::recursive, watch), Chroot()));
    answer(sent().at(0), zxid, 0);
  }

  void event(std::int64_t zxid) {
    arrive(wire::ReplyHeader{wire::xid::event, Zxid{zxid}}, wire::WatchEvent{.type = EventType::created, .path = "/a"});
  }

  std::shared_ptr<StreamBox> open_stream(const StreamOptions& options) {
    auto box = std::make_shared<StreamBox>(threads->loop(), 1, "/", options);
    submit(encode(op::OpenStream("/", options), box));
    answer(sent().at(0), 1);
    return box;
  }

  void batch(const StreamBox& box, wire::BatchKind kind, std::int64_t position, std::string_view path) {
    arrive(wire::ReplyHeader{wire::xid::stream, Zxid{position}}, wire::BatchHeader{box.id, kind, Zxid{position}},
           wire::Change{Zxid{position}, ChangeType::added, path});
  }

  State state_after(Millis wait) {
    now += wait;
    session.tick(now);
    return shared_status.status(now).state;
  }

  std::shared_ptr<Threads> threads = std::make_shared<Threads>();
  Instant now = Instant() + timeout;
  SharedStatus shared_status;
  Session session{{.max_request_bytes = 256, .max_reply_bytes = 256}, Chroot(), shared_status, now};
  Buffer input;
  Watch watch{make_watch_box(threads->loop(), 100), threads};
};

Zxid since(const Sent& set_watches) { return wire::decode<Zxid>(set_watches.body).value(); }

TEST_F(Protocol, SilenceCountsFromTheSendingOfTheLastAnsweredRequest) {
  now += timeout / 4;
  const Sent ping = sent().at(0);
  EXPECT_EQ(ping.header.op, OpCode::ping);
  now += timeout / 3;
  answer(ping, 1);
  EXPECT_EQ(state_after(timeout / 3 - Millis(1)), State::connected);
  event(2);
  EXPECT_EQ(shared_status.status(now + Millis(1)).state, State::suspended) << "even if the I/O thread stands still";
  EXPECT_EQ(state_after(Millis(1)), State::suspended);
  EXPECT_EQ(state_after(timeout / 3 - Millis(1)), State::suspended);
  EXPECT_EQ(state_after(Millis(1)), State::connecting);
  EXPECT_EQ(shared_status.status(now).generation, 2U);
}

TEST_F(Protocol, AReplyThatWaitedThroughAFreezeDoesNotReviveTheSession) {
  const auto write = submit(encode(op::Set("/a", ""), Chroot()));
  const Sent request = sent().at(0);
  now += timeout;
  answer(request, 2, Stat{});
  EXPECT_EQ(write->result, Error::outcome_unknown);
  EXPECT_EQ(shared_status.status(now).generation, 2U);
}

TEST_F(Protocol, WhatWaitsBehindALostWriteIsNotSentWithoutIt) {
  const auto first = submit(encode(op::Set("/a", ""), Chroot()));
  sent();
  const auto second = submit(encode(op::Set("/b", ""), Chroot()));
  connect();
  EXPECT_EQ(first->result, Error::outcome_unknown);
  EXPECT_EQ(second->result, Error::connection_loss);
  EXPECT_TRUE(sent().empty());
}

TEST_F(Protocol, ACutHalfwayThroughTheCatchUpStartsItOver) {
  add_watch("/" + std::string(150, 'a'), 10);
  add_watch("/" + std::string(150, 'b'), 10);
  connect(50);
  std::vector<Sent> restoring = sent();
  ASSERT_EQ(restoring.size(), 2U);
  EXPECT_EQ(since(restoring[1]), Zxid{10});
  event(40);
  answer(restoring[0], 50);
  event(51);

  connect(60);
  restoring = sent();
  EXPECT_EQ(since(restoring.at(0)), Zxid{10});
  for (const Sent& request : restoring) answer(request, 60);
  event(70);

  connect(80);
  EXPECT_EQ(since(sent().at(0)), Zxid{69}) << "transaction 70 may have had more events";
}

TEST_F(Protocol, ServersBefore36AreSentOnlyWhatTheyKnow) {
  submit(encode(op::Get("/a", watch), Chroot()));
  answer(sent().at(0), 1, wire::DataReply{});
  const auto refused = submit(encode(op::AddWatch("/a", WatchMode::persistent, watch), Chroot()));
  arrive(wire::ReplyHeader{sent().at(0).header.xid, Zxid{-1}, Error::unimplemented});
  EXPECT_EQ(refused->result, Error::unsupported);

  connect();
  const auto again = submit(encode(op::AddWatch("/a", WatchMode::persistent, watch), Chroot()));
  const std::vector<Sent> requests = sent();
  ASSERT_EQ(requests.size(), 1U);
  EXPECT_EQ(requests[0].header.op, OpCode::set_watches);
  EXPECT_EQ(again->result, Error::unsupported);
  EXPECT_FALSE(shared_status.status(now).features.persistent_watches);
}

TEST_F(Protocol, WatchesHearIfTheyCannotBeRestored) {
  add_watch("/a", 1);
  connect();
  arrive(wire::ReplyHeader{sent().at(0).header.xid, Zxid{1}, Error::quota_exceeded});
  EXPECT_EQ(watch.next(Millis(0)).error, Error::quota_exceeded);
}

TEST_F(Protocol, AReplyOverTheLimitIsSkippedWithoutBeingHeld) {
  const auto large = submit(encode(op::Get("/a"), Chroot()));
  const auto small = submit(encode(op::Get("/b"), Chroot()));
  const std::vector<Sent> requests = sent();
  answer(requests.at(0), 1, wire::DataReply{std::string(10'000, 'x')});
  answer(requests.at(1), 1, wire::DataReply{});
  EXPECT_EQ(large->result, Error::reply_too_large);
  EXPECT_EQ(small->result, Error::ok);
  EXPECT_LT(input.capacity(), 1'000U);
}

TEST_F(Protocol, AServerThatMakesNoSenseIsLeft) {
  arrive(wire::ReplyHeader{99});
  EXPECT_THAT(shared_status.status(now).problem, test::HasSubstr("out of turn"));
  session.dial({"web", 2181}, now + timeout);
  session.connected(now);
  input.clear();
  input.append("HTTP/1.1 400 Bad Request");
  session.receive(input, now);
  EXPECT_EQ(shared_status.status(now).problem, "web:2181: it does not speak ZooKeeper's protocol");
}

TEST_F(Protocol, PartsOfATransactionAreGluedAndACutDropsThem) {
  const auto box = open_stream({.buffer_bytes = 200});
  const Stream stream(box, threads);
  batch(*box, wire::BatchKind::partial, 1, "/lost");
  EXPECT_EQ(sent().at(0).header.op, OpCode::grant_credit);
  connect();
  answer(sent().at(0), 2);
  batch(*box, wire::BatchKind::partial, 1, "/a");
  EXPECT_EQ(stream.backlog(), 0U);
  batch(*box, wire::BatchKind::changes, 2, "/b");
  EXPECT_EQ(stream.position(), Zxid{0});
  using ::testing::Field;
  EXPECT_THAT(stream.next()->changes, ElementsAre(Field(&Change::path, "/a"), Field(&Change::path, "/b")));
  EXPECT_EQ(stream.position(), Zxid{2});
}

TEST_F(Protocol, ATransactionOverTheLimitEndsTheStream) {
  const auto box = open_stream({.max_transaction_bytes = 200});
  for (const char* path : {"/a", "/b"}) batch(*box, wire::BatchKind::partial, 1, path);
  EXPECT_EQ(Stream(box, threads).next().error, Error::reply_too_large);
  EXPECT_EQ(sent().at(0).header.op, OpCode::close_stream);
}

TEST(ConnectString, TakesWhatPeopleWrite) {
  const ConnectString parsed = parse_connect_string(" one , [::1]:2182,10.0.0.1:1,/app/x\r\n");
  EXPECT_THAT(parsed.servers, ElementsAre(Address{"one", 2181}, Address{"::1", 2182}, Address{"10.0.0.1", 1}));
  EXPECT_EQ(parsed.chroot.to_server("/"), "/app/x");
  EXPECT_EQ(parsed.chroot.to_user("/app/x/y"), "/y");
  EXPECT_EQ(parse_connect_string("one/").chroot.to_server("/y"), "/y");
}

TEST(ConnectString, RefusesNonsense) {
  for (const char* text : {"", "/app", "a:", "a:x", "a:0", "a:65536", "a:-1", "::1", "[::1", "[::1]1", "a b", "a/b/"}) {
    EXPECT_THROW(Client{text}, std::invalid_argument) << text;
  }
  EXPECT_THROW(Client("127.0.0.1", {.session_timeout = Millis(0)}), std::invalid_argument);
}

TEST(Backoff, DoublesEachRoundUpToItsCapWithJitter) {
  std::vector<Millis> longest(8);
  std::vector<Millis> shortest(8, forever);
  for (std::uint32_t seed = 1; seed < 2'000; ++seed) {
    HostProvider hosts({{"a"}, {"b"}}, Millis(10), Millis(50), seed);
    for (std::size_t attempt = 0; attempt < longest.size(); ++attempt) {
      const Millis pause = hosts.backoff(attempt == 7);
      longest[attempt] = std::max(longest[attempt], pause);
      shortest[attempt] = std::min(shortest[attempt], pause);
    }
  }
  using ms = Millis;
  EXPECT_THAT(longest, ElementsAre(ms(10), ms(20), ms(20), ms(40), ms(40), ms(50), ms(50), ms(10)));
  EXPECT_THAT(shortest, ::testing::Each(Millis(0)));
}

}  // namespace
}  // namespace rookery::client
