#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>

#include "base/check.hpp"
#include "base/log.hpp"
#include "fuzz/targets.hpp"
#include "server/peers/peer.pb.h"
#include "server/peers/peer_connection.hpp"

namespace rookery::fuzz {
namespace {

namespace asio = boost::asio;
using server::PeerConnection;

constexpr MemberId own_id = 2;
constexpr std::size_t max_message_bytes = 100'000;

/// Checks that the connection reports its events in a possible order, and sends each message back.
class Echo final : public PeerConnection::Owner {
 public:
  PeerConnection::Identity identity() const override { return {own_id, 1, 1, "127.0.0.1"}; }
  const ServerLine* listed_line(MemberId /*id*/) const override { return nullptr; }
  PeerConnection* link_to(MemberId /*id*/) const override { return link_; }
  bool has_room_for_link() const override { return true; }

  void on_linked(PeerConnection& link) override {
    ROOKERY_CHECK(link_ == nullptr && link.peer() != 0 && link.peer() != own_id);
    link_ = &link;
  }
  void on_message(MemberId from, std::string_view envelope, std::string attachment) override {
    ROOKERY_CHECK(link_ != nullptr && from == link_->peer());
    ROOKERY_CHECK(envelope.size() + attachment.size() <= max_message_bytes);
    const replica::Payload payload =
        link_->state()->has_lanes ? std::make_shared<std::string>(std::move(attachment)) : nullptr;
    link_->send_message({std::string(envelope), replica::Lane::bulk, payload});
  }
  void on_unlinked(MemberId id, bool /*was_stable*/, const std::string& /*reason*/) override {
    ROOKERY_CHECK(link_ != nullptr && id == link_->peer());
    link_ = nullptr;
  }
  void on_dial_failed(MemberId /*id*/, PeerConnection::Ending /*ending*/, const std::string& /*reason*/) override {
    ROOKERY_CHECK(false);
  }
  void warn(bool /*is_member*/, const std::string& /*message*/) override {}

 private:
  PeerConnection* link_ = nullptr;
};

/// One port serves all the inputs, so that a long run does not use up the machine's ports.
struct Port {
  Port() {
    acceptor.start([this](net::Socket socket) {
      connection.emplace(owner, loop, security, max_message_bytes, std::move(socket), std::nullopt);
    });
  }

  asio::io_context loop{1};
  server::PeerSecurity security{loop, config::Config()};
  net::Acceptor acceptor{loop, "127.0.0.1", 0};
  Echo owner;
  std::optional<PeerConnection> connection;
};

}  // namespace

void peer_link(std::string_view input) {
  static Port port;
  asio::ip::tcp::socket peer(port.loop);
  peer.connect({asio::ip::address_v4::loopback(), port.acceptor.port()});
  peer.set_option(asio::socket_base::linger(true, 0));
  bool is_written = false;
  asio::async_write(peer, asio::buffer(input), [&](boost::system::error_code error, std::size_t /*size*/) {
    std::ignore = peer.shutdown(asio::socket_base::shutdown_send, error);
    is_written = true;
  });
  // Whatever the bytes are, the connection must close at the end of the stream.
  while (!is_written || !port.connection || !port.connection->is_closed()) port.loop.run_one();
  ROOKERY_CHECK(port.owner.link_to(port.connection->peer()) == nullptr);
  port.connection.reset();
}

std::string random_link_bytes(std::mt19937_64& random) {
  server::proto::Hello hello;
  hello.set_from(1 + random() % 3);
  hello.set_to(own_id);
  hello.set_disk(random());
  hello.set_process(random());
  hello.set_takes_parts(random() % 4 != 0);

  server::FrameWriter writer;
  writer.allow_parts();
  writer.add({hello.SerializeAsString(), replica::Lane::urgent});
  writer.add({server::proto::Verdict().SerializeAsString(), replica::Lane::urgent});
  for (int message = 0; message < 6; ++message) {
    const std::size_t size = random() % (random() % 20 == 0 ? 70'000 : 20);
    writer.add({std::string(random() % 10, 'e'), replica::Lane::bulk, std::make_shared<std::string>(size, 'a')});
  }
  Buffer stream;
  stream.append("ROOKPEER\x01N");
  writer.write(stream, std::numeric_limits<std::size_t>::max());
  return std::string(stream.view());
}

}  // namespace rookery::fuzz
