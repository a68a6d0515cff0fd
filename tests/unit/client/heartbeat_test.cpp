// A session, stepped by hand, whose watches take longer to restore than its timeout.

#include <gtest/gtest.h>

#include "client/session.hpp"

namespace rookery::client {
namespace {

using namespace std::chrono_literals;

class UnheededCall final : public Call {
  void complete(const Answer& /*answer*/) override {}
};

class LongCatchUp : public ::testing::Test {
 protected:
  LongCatchUp() {
    connect();
    auto call = std::make_shared<UnheededCall>();
    call->request = encode(op::Exists("/awaited"), chroot);
    call->request.watch = watch;
    call->request.watch_key = {wire::WatchKind::data, "/awaited"};
    session.submit(call);
    answer_all(Error::no_node);
    session.disconnect("the test cuts it off", now);
    connect();
  }

  template <class... Fields>
  void receive(const Fields&... fields) {
    Buffer input;
    wire::write_frame(input, fields...);
    session.receive(input, now);
  }

  /// Answers the requests that the session has ready now.
  void answer_all(Error error) {
    const Buffer sent = std::exchange(session.output(now), {});
    for (wire::Reader frames(sent.view()); !frames.rest().empty();)
      receive(wire::ReplyHeader{wire::Reader(frames.read<std::string_view>()).read<std::int32_t>(), Zxid{1}, error});
  }

  void connect() {
    session.dial({"server", 2181}, now + 1s);
    session.connected(now);
    session.output(now).clear();
    receive(wire::ConnectReply{0, 6'000, SessionId{7}, "0123456789abcdef"});
    answer_all(Error::no_node);
  }

  void receive_heartbeat(Millis elapsed) { receive(wire::ReplyHeader{wire::xid::ping}, std::int64_t{elapsed.count()}); }

  Instant now{1h};
  Chroot chroot;
  SharedStatus shared_status;
  std::shared_ptr<WatchBox> watch = make_watch_box(nullptr, 10);
  Session session{{}, chroot, shared_status, now};
};

TEST_F(LongCatchUp, HeartbeatsKeepTheConnection) {
  ASSERT_TRUE(session.output(now).view().ends_with(wire::encode(true)));
  for (Millis elapsed = 1'500ms; elapsed < 20s; elapsed += 1'500ms) {
    now += 1'500ms;
    session.output(now);
    receive_heartbeat(elapsed);
    ASSERT_EQ(session.phase(), Session::Phase::open);
  }
  // These replies answer old requests. They must not move the session's deadline back before the heartbeats' times.
  answer_all(Error::ok);
  session.tick(now + 3s);
  EXPECT_EQ(session.phase(), Session::Phase::open);
}

TEST_F(LongCatchUp, ADelayedHeartbeatProvesOnlyTheTimeAtWhichItWasMade) {
  now += 3'900ms;
  receive_heartbeat(1'500ms);
  session.tick(now + 1'500ms);
  EXPECT_EQ(session.phase(), Session::Phase::open);
  session.tick(now + 1'600ms);
  EXPECT_EQ(session.phase(), Session::Phase::down);
}

}  // namespace
}  // namespace rookery::client
