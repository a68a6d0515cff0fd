#include "server/clients/closer.hpp"

namespace rookery::server {
namespace {

constexpr std::size_t closes_in_pass = 32;

}  // namespace

void Closer::close(std::shared_ptr<ClientSocket> socket) {
  socket->tcp.unwatch();
  waiting_.push_back(std::move(socket));
  close_share();
}

void Closer::finish() {
  while (!waiting_.empty()) close_next();
}

void Closer::close_next() {
  if (const auto& tls = waiting_.front()->tls) tls->finish();
  waiting_.pop_front();
}

void Closer::close_share() {
  if (closed_in_pass_ == 0 && !waiting_.empty()) {
    net::post(loop_, [this] {
      closed_in_pass_ = 0;
      close_share();
    });
  }
  for (; closed_in_pass_ < closes_in_pass && !waiting_.empty(); ++closed_in_pass_) close_next();
}

}  // namespace rookery::server
