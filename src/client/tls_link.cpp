#include "client/tls_link.hpp"

#include <stdexcept>

#include "base/check.hpp"
#include "security/tls_stream.hpp"

namespace rookery::client {
namespace {

/// Encrypts and decrypts between a TCP link and its listener.
class TlsLink final : public Link, public Link::Listener {
 public:
  TlsLink(const security::TlsContext& context, std::string required_host, std::shared_ptr<Link::Listener> listener)
      : stream_(context, true, [this](std::string_view bytes) { return socket_->write(bytes); }),
        required_host_(std::move(required_host)),
        listener_(std::move(listener)) {}

  void attach(std::shared_ptr<Link> socket) {
    socket_ = std::move(socket);
    stream_.session().ask_for(required_host_);
  }

  std::size_t write(std::string_view bytes) override { return stream_.send(bytes); }

  void close() override {
    stream_.finish();
    socket_->close();
    listener_.reset();
  }

  void on_connected() override { take({}); }

  void on_received(Buffer& input) override {
    take(input.view());
    input.clear();
  }

  void on_writable() override {
    if (stream_.flush()) std::shared_ptr(listener_)->on_writable();
  }

  void on_broken(std::string_view problem) override { std::shared_ptr(listener_)->on_broken(problem); }

 private:
  void take(std::string_view bytes) {
    // The listener may close this link, which resets `listener_`, so this copy keeps the listener alive.
    const std::shared_ptr<Link::Listener> listener = listener_;
    const security::TlsSession& session = stream_.session();
    const bool was_established = session.is_established();
    const bool is_sound = stream_.receive(bytes, plain_);
    if (!was_established && session.is_established()) {
      if (!session.certifies(required_host_))
        return listener->on_broken("its certificate is not for " + required_host_);
      listener->on_connected();
    }
    if (listener_ && !plain_.empty()) listener->on_received(plain_);
    if (plain_.empty()) plain_.shrink();
    if (listener_ && !is_sound) listener->on_broken("TLS: " + session.failure());
  }

  security::TlsStream stream_;
  std::string required_host_;
  std::shared_ptr<Link::Listener> listener_;
  std::shared_ptr<Link> socket_;
  Buffer plain_;
};

security::TlsContext context_of(const TlsOptions& options) {
  try {
    return security::TlsContext::for_client(options);
  } catch (const Failure& failure) {
    throw std::invalid_argument(failure.what());
  }
}

}  // namespace

TlsDialler::TlsDialler(const TlsOptions& options) : context_(context_of(options)) {}

std::shared_ptr<Link> TlsDialler::dial(Loop& loop, const Address& address, const std::string& server_name,
                                       std::shared_ptr<Link::Listener> listener) const {
  auto link = std::make_shared<TlsLink>(context_, server_name, std::move(listener));
  link->attach(loop.dial(address, link));
  return link;
}

}  // namespace rookery::client
