#include "client/loop.hpp"

#include <algorithm>
#include <boost/asio/connect.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <map>
#include <stdexcept>
#include <vector>

namespace rookery::client {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using Endpoints = std::vector<tcp::endpoint>;
using IoExecutor = asio::io_context::executor_type;

/// Adapts `current_time` to Asio. It serves as both the clock and the wait traits of a timer.
struct SessionClock {
  using duration = Instant::duration;
  using time_point = Instant;

  static Instant now() { return current_time(); }

  /// Asio sleeps on a clock that stops while the machine is suspended. Each sleep is limited to 100 ms, so that after
  /// the machine wakes, listeners learn within that time that the session may be lost.
  static duration to_wait_duration(duration left) { return std::min<duration>(left, Millis(100)); }
};

thread_local const Loop* io_loop = nullptr;
thread_local const Loop* callback_loop = nullptr;

class TcpLink final : public Link, public std::enable_shared_from_this<TcpLink> {
 public:
  TcpLink(asio::io_context& context, std::shared_ptr<Listener> listener)
      : socket_(context), listener_(std::move(listener)) {}

  /// Connects to one of the addresses to which the host was resolved, or reports that resolving failed.
  void start(error_code error, const Endpoints& found) {
    step([this](const Endpoints& endpoints) { connect(endpoints); })(error, found);
  }

  std::size_t write(std::string_view bytes) override {
    if (is_full_) return 0;
    // An error is not reported here. The pending read reports it, after delivering the bytes that did arrive.
    error_code error;
    const std::size_t written = socket_.write_some(asio::buffer(bytes), error);
    if (written < bytes.size()) {
      is_full_ = true;
      if (error && error != asio::error::would_block) return written;
      socket_.async_wait(tcp::socket::wait_write, step([this] {
                           is_full_ = false;
                           listener_->on_writable();
                         }));
    }
    return written;
  }

  void close() override {
    listener_.reset();
    error_code ignored;
    ignored = socket_.close(ignored);
  }

 private:
  /// A completion handler. It does nothing if the link is closed, reports an error to the listener, and otherwise calls
  /// `next`.
  template <class Next>
  struct Step {
    template <class... Results>
    void operator()(error_code error, const Results&... results) {
      const std::shared_ptr<Listener> listener = link->listener_;
      if (!listener) return;
      if (error) return listener->on_broken(error == asio::error::eof ? "the server hung up" : error.message());
      next(results...);
    }

    std::shared_ptr<TcpLink> link;
    Next next;
  };

  template <class Next>
  Step<Next> step(Next next) {
    return {shared_from_this(), std::move(next)};
  }

  void connect(Endpoints endpoints) {
    // One name may resolve to a whole ensemble. Shuffling spreads the load, and avoids always trying a dead member
    // first.
    if (endpoints.size() > 1) std::shuffle(endpoints.begin(), endpoints.end(), std::random_device());
    asio::async_connect(socket_, endpoints, step([this](const tcp::endpoint& /*chosen*/) {
                          error_code error;
                          error = socket_.set_option(tcp::no_delay(true), error);
                          if (!error) error = socket_.non_blocking(true, error);
                          if (error) return listener_->on_broken(error.message());
                          read();
                          listener_->on_connected();
                        }));
  }

  void read() {
    constexpr std::size_t most_per_read = 256 << 10;
    if (input_.empty() && input_.capacity() > 4 * most_per_read) input_.shrink();
    const std::span<char> room = input_.reserve(read_bytes_);
    socket_.async_read_some(asio::buffer(room.data(), room.size()), step([this](std::size_t received) {
                              // The buffer grows only when a read fills it.
                              if (received >= read_bytes_ && read_bytes_ < most_per_read) read_bytes_ *= 2;
                              input_.commit(received);
                              listener_->on_received(input_);
                              if (listener_) read();
                            }));
  }

  asio::basic_stream_socket<tcp, IoExecutor> socket_;
  std::shared_ptr<Listener> listener_;
  Buffer input_;
  std::size_t read_bytes_ = 2048;
  bool is_full_ = false;
};

class AsioLoop final : public Loop, public std::enable_shared_from_this<AsioLoop> {
 public:
  void run_io() {
    io_loop = this;
    context_.run();
    const std::lock_guard lock(callbacks_mutex_);
    io_ended_ = true;
    callbacks_due_.notify_one();
  }

  void run_callbacks() {
    callback_loop = this;
    for (std::vector<Task> batch;; batch.clear()) {
      {
        std::unique_lock lock(callbacks_mutex_);
        while (callbacks_.empty() && !io_ended_) callbacks_due_.wait(lock);
        if (callbacks_.empty()) return;
        batch.swap(callbacks_);
      }
      // Each task is destroyed before the next one runs, because the next may wait for something that this one owns.
      for (Task& task : batch) std::exchange(task, {})();
    }
  }

  void stop_when_idle() {
    const std::lock_guard lock(work_mutex_);
    work_.reset();
  }

  void post(Task task) override {
    // A task that is posted after the loop has stopped would never be run or freed, so it is dropped here.
    const std::lock_guard lock(work_mutex_);
    if (work_.owns_work() || io_loop == this) asio::post(context_, std::move(task));
  }

  Ticket at(Instant time, Task task) override {
    auto alarm = std::make_shared<Alarm>(shared_from_this(), std::move(task));
    post([alarm, time] {
      if (!alarm->task) return;
      alarm->timer.expires_at(time);
      alarm->timer.async_wait([alarm](error_code /*cancelled*/) {
        if (alarm->task) std::exchange(alarm->task, {})();
      });
    });
    return Ticket(alarm);
  }

  std::shared_ptr<Link> dial(const Address& address, std::shared_ptr<Link::Listener> listener) override {
    auto link = std::make_shared<TcpLink>(context_, std::move(listener));
    error_code not_numeric;
    const asio::ip::address numeric = asio::ip::make_address(address.host, not_numeric);
    if (not_numeric) {
      look_up(address, link);
    } else {
      link->start({}, {{numeric, address.port}});
    }
    return link;
  }

  void deliver(const Executor& executor, Task task) override {
    if (executor) return executor(std::move(task));
    if (io_loop != this) return queue_callbacks({&task, 1});
    // Callbacks are collected and passed on together, so all the replies of one read wake the callback thread once.
    if (staged_.empty()) {
      post([this] {
        queue_callbacks(staged_);
        staged_.clear();
      });
    }
    staged_.push_back(std::move(task));
  }

  bool on_callback_thread() const override { return callback_loop == this; }

 private:
  struct Alarm final : Cancellable, std::enable_shared_from_this<Alarm> {
    Alarm(std::shared_ptr<AsioLoop> owner, Task due)
        : loop(std::move(owner)), timer(loop->context_), task(std::move(due)) {}

    void cancel() override {
      loop->post([self = shared_from_this()] {
        self->task = {};
        self->timer.cancel();
      });
    }

    std::shared_ptr<AsioLoop> loop;
    asio::basic_waitable_timer<SessionClock, SessionClock, IoExecutor> timer;
    Task task;
  };

  /// Resolves a host on a thread of its own. All links that dial the same address meanwhile share the result. Asio's
  /// resolver is not used because it has one thread and joins it at shutdown, so one hung lookup would block other
  /// hosts and the client's close.
  void look_up(const Address& address, const std::shared_ptr<TcpLink>& link) {
    const auto [waiters, is_new] = look_ups_.try_emplace(address.text());
    std::erase_if(waiters->second, [](const auto& waiter) { return waiter.expired(); });
    waiters->second.push_back(link);
    if (!is_new) return;
    try {
      std::thread([weak = weak_from_this(), address] {
        asio::io_context unused;
        error_code error;
        const auto found = tcp::resolver(unused).resolve(address.host, std::to_string(address.port), error);
        if (const auto self = weak.lock()) self->report(address, error, {found.begin(), found.end()});
      }).detach();
    } catch (const std::system_error& no_thread) {
      report(address, no_thread.code(), {});
    }
  }

  void report(const Address& address, error_code error, Endpoints found) {
    post([this, key = address.text(), error, found = std::move(found)] {
      const auto waiters = look_ups_.extract(key);
      for (const std::weak_ptr<TcpLink>& waiter : waiters.mapped()) {
        if (const auto link = waiter.lock()) link->start(error, found);
      }
    });
  }

  void queue_callbacks(std::span<Task> tasks) {
    {
      const std::lock_guard lock(callbacks_mutex_);
      std::ranges::move(tasks, std::back_inserter(callbacks_));
    }
    callbacks_due_.notify_one();
  }

  asio::io_context context_{1};
  std::mutex work_mutex_;
  asio::executor_work_guard<IoExecutor> work_{context_.get_executor()};
  // Only the I/O thread uses the next two fields.
  std::vector<Task> staged_;
  std::map<std::string, std::vector<std::weak_ptr<TcpLink>>> look_ups_;

  std::mutex callbacks_mutex_;
  std::condition_variable callbacks_due_;
  std::vector<Task> callbacks_;  ///< Bounded by `max_pending_requests` and by each `Feed`'s queue limit.
  bool io_ended_ = false;
};

}  // namespace

bool on_io_thread() { return io_loop != nullptr; }

Threads::Threads() {
  auto loop = std::make_shared<AsioLoop>();
  loop_ = loop;
  io_ = std::thread([loop] { loop->run_io(); });
  try {
    callbacks_ = std::thread([loop] { loop->run_callbacks(); });
  } catch (...) {
    loop->stop_when_idle();
    io_.join();
    throw;
  }
}

Threads::~Threads() {
  static_cast<AsioLoop&>(*loop_).stop_when_idle();
  // A callback may destroy the last handle. A thread cannot join itself, and the I/O thread cannot join the callback
  // thread, which runs until the I/O thread has ended. In those cases the thread is detached.
  const auto let_go = [](std::thread& thread, bool may_wait) { may_wait ? thread.join() : thread.detach(); };
  let_go(io_, !on_io_thread());
  let_go(callbacks_, !on_io_thread() && !loop_->on_callback_thread());
}

}  // namespace rookery::client

void rookery::check_may_block() {
  if (client::on_io_thread()) throw std::logic_error("a blocking call on a Rookery client's I/O thread cannot end");
}
