#include "net/poller.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/intrusive/list.hpp>

#include "base/check.hpp"
#include "base/clock.hpp"

namespace rookery::net {
namespace {

namespace asio = boost::asio;

/// A slice ends after this many sockets or this much time, whichever comes first.
constexpr std::size_t slice_sockets = 128;
constexpr std::chrono::microseconds slice_time{1'000};
/// Sockets whose clients have hung up stand in a line of their own, and a slice serves only this many of them. So the
/// clients that are still there do not wait while thousands of connections are closed.
constexpr std::size_t slice_hang_ups = 16;
/// epoll reports live and hung-up sockets mixed together. A slice fetches more events than it serves, so that it can
/// serve the live sockets first.
constexpr std::size_t slice_events = 1'024;

/// The kernel takes no more output for a socket while it holds this much that it has not sent yet. Otherwise it would
/// hold 4 MiB for each client that does not read. A quarter of this size slows replies of 1 MB by a tenth.
constexpr int unsent_bytes_in_kernel = 1 << 20;

int create_epoll() {
  const int descriptor = epoll_create1(EPOLL_CLOEXEC);
  if (descriptor >= 0) return descriptor;
  throw Failure("cannot watch sockets: " + std::generic_category().message(errno) +
                "; raise the limit on open files, or lower ioThreads");
}

}  // namespace

struct Poller::State : std::enable_shared_from_this<State> {
  using Line = boost::intrusive::list<PolledSocket, boost::intrusive::constant_time_size<false>>;

  explicit State(Loop& loop) : epoll(loop.get_executor(), create_epoll()) {}

  void enqueue(PolledSocket& socket) {
    if (!socket.is_linked()) (socket.has_hung_up_ ? hung_up : ready).push_back(socket);
  }

  /// Makes sure that another slice follows: at once if sockets are ready, and otherwise when the kernel has news.
  void plan_slice() {
    if (is_in_slice || is_slice_posted) return;
    if (!ready.empty() || !hung_up.empty()) {
      is_slice_posted = true;
      asio::post(epoll.get_executor(), [weak = weak_from_this()] { resume(weak, &State::is_slice_posted); });
    } else if (!is_awaiting_kernel) {
      is_awaiting_kernel = true;
      epoll.async_wait(asio::posix::descriptor_base::wait_read, [weak = weak_from_this()](boost::system::error_code) {
        resume(weak, &State::is_awaiting_kernel);
      });
    }
  }

  static void resume(const std::weak_ptr<State>& weak, bool State::* is_pending) {
    const std::shared_ptr<State> self = weak.lock();
    if (!self) return;
    std::invoke(is_pending, *self) = false;
    if (!self->is_slice_posted) self->run_slice();
  }

  void run_slice() {
    is_in_slice = true;
    collect_events();
    serve(ready, slice_sockets);
    serve(hung_up, slice_hang_ups);
    is_in_slice = false;
    plan_slice();
  }

  static void serve(Line& line, std::size_t most) {
    if (line.empty()) return;
    const Instant end = current_time() + slice_time;
    for (std::size_t served = 0; served < most && !line.empty(); ++served) {
      PolledSocket& socket = line.front();
      line.pop_front();
      socket.events_->on_ready();
      if (current_time() >= end) return;
    }
  }

  /// No callback runs here, so no event can be for a socket that has been destroyed since the kernel reported it.
  void collect_events() {
    const int count = epoll_wait(epoll.native_handle(), events.data(), static_cast<int>(events.size()), 0);
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      auto& socket = *static_cast<PolledSocket*>(event.data.ptr);
      constexpr std::uint32_t broken = EPOLLHUP | EPOLLERR;
      if ((event.events & (EPOLLRDHUP | broken)) != 0) socket.has_hung_up_ = true;
      if ((event.events & EPOLLIN) != 0 || socket.has_hung_up_) socket.can_read_ = true;
      if ((event.events & (EPOLLOUT | broken)) != 0) socket.can_write_ = true;
      enqueue(socket);
    }
  }

  asio::posix::basic_stream_descriptor<Loop::executor_type> epoll;
  Line ready;
  Line hung_up;
  bool is_in_slice = false;
  bool is_slice_posted = false;
  bool is_awaiting_kernel = false;
  std::array<epoll_event, slice_events> events{};
};

Poller::Poller(Loop& loop) : loop_(loop), state_(std::make_shared<State>(loop)) { state_->plan_slice(); }
Poller::~Poller() = default;

PolledSocket::PolledSocket(Accepted accepted) : accepted_(std::move(accepted)) {
  setsockopt(accepted_.descriptor.get(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent_bytes_in_kernel,
             sizeof unsent_bytes_in_kernel);
}

void PolledSocket::watch(Poller& poller, Events& events) {
  ROOKERY_CHECK(poller_ == nullptr);
  poller_ = poller.state_.get();
  events_ = &events;
  // The events are edge-triggered. The first one tells what has happened to the socket before.
  epoll_event wanted{.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, .data = {.ptr = this}};
  if (epoll_ctl(poller_->epoll.native_handle(), EPOLL_CTL_ADD, accepted_.descriptor.get(), &wanted) == 0) return;
  is_lost_ = true;
  request_ready();
}

void PolledSocket::unwatch() {
  if (poller_ == nullptr) return;
  // Closing the descriptor would not be enough while a child that has just been forked still has a copy of it.
  epoll_ctl(poller_->epoll.native_handle(), EPOLL_CTL_DEL, accepted_.descriptor.get(), nullptr);
  unlink();
  poller_ = nullptr;
}

void PolledSocket::request_ready() {
  poller_->enqueue(*this);
  poller_->plan_slice();
}

std::size_t PolledSocket::read(std::span<char> into) {
  const std::size_t size = receive(into, 0);
  // After a short read the socket is empty, so we wait for the next event. If the client has hung up, no event will
  // come, so we read again to see the end of the input.
  if (size < into.size() && !has_hung_up_) can_read_ = false;
  return size;
}

std::size_t PolledSocket::peek(std::span<char> into) { return receive(into, MSG_PEEK); }

std::size_t PolledSocket::receive(std::span<char> into, int flags) {
  ROOKERY_CHECK(!into.empty());
  const ssize_t size = recv(accepted_.descriptor.get(), into.data(), into.size(), flags);
  if (size > 0) return size;
  if (size == 0 || errno != EAGAIN) is_lost_ = true;
  can_read_ = false;
  return 0;
}

std::size_t PolledSocket::write(std::string_view bytes) {
  if (!can_write_) return 0;
  const ssize_t size = send(accepted_.descriptor.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (size < 0 && errno != EAGAIN) is_lost_ = true;
  if (size < std::ssize(bytes)) can_write_ = false;
  return std::max<ssize_t>(size, 0);
}

std::size_t PolledSocket::undelivered_bytes() const {
  int bytes = 0;
  ioctl(accepted_.descriptor.get(), SIOCOUTQ, &bytes);
  return bytes;
}

void PolledSocket::retry_writing() {
  can_write_ = true;
  request_ready();
}

}  // namespace rookery::net
