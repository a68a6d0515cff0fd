#pragma once

// A Job is one call of a recipe, such as `Mutex::acquire`. It runs a coroutine that makes one request or wait at a
// time, under one timeout and one cancellation ticket. The coroutine runs mostly on the client's I/O thread, so a slow
// callback of the user's cannot delay a lock, or the report that a lock is lost.

#include <atomic>
#include <coroutine>
#include <exception>
#include <memory>
#include <mutex>
#include <utility>

#include "rookery/client.hpp"
#include "rookery/detail/coroutine.hpp"
#include "rookery/recipes/start.hpp"

namespace rookery::recipes {

/// What each coroutine of a recipe returns. Errors travel in the Outcome, and an exception ends the process.
template <class T>
using Co = rookery::detail::Coroutine<Outcome<T>>;

template <class T, class Begin>
class Step;

class Job final : public Cancellable, public std::enable_shared_from_this<Job> {
 public:
  Job(const Client& client, Millis timeout);

  /// Returns a client whose requests run only in the session of the current attempt. So the job never acts in one
  /// session on what it read in another.
  const Client& client() const { return session_client_; }

  // The coroutine awaits the following steps. After the job is cancelled or has timed out, each step returns
  // `cancelled` or `operation_timeout`. A write that was already sent returns `outcome_unknown` instead.

  /// Sends a request. If the job may wait, it retries after temporary errors that mean that the request had no effect.
  template <Operation Op>
  Co<typename Op::Reply> call(Op operation);
  template <class T>
  Co<T> next(const Feed<T>& feed);
  /// Waits until `watch` fires or overflows. In both cases the caller should read the watched nodes again.
  Co<Done> wait_for(const Watch& watch);
  Co<Done> pause(Millis delay);

  void cancel() override { stop(Error::cancelled); }

  /// Runs `Co<T> body(Job&)`, and passes its outcome to `callback`. If the session expires, `body` runs again in the
  /// next session, unless `timeout` is zero or `client` is tied to one session.
  template <class T, class Body>
  static Ticket run(const Client& client, Millis timeout, Body body, Callback<T> callback, Executor executor);

 private:
  template <class T, class Begin>
  friend class Step;

  /// The return type of `drive`, which nobody awaits. Its frame is freed when it finishes.
  struct Detached {
    struct promise_type {
      Detached get_return_object() { return {}; }
      std::suspend_never initial_suspend() { return {}; }
      std::suspend_never final_suspend() noexcept { return {}; }
      void return_void() {}
      void unhandled_exception() { std::terminate(); }
    };
  };

  template <class T, class Body>
  static Detached drive(std::shared_ptr<Job> job, Body body, Callback<T> callback, Executor executor);

  Ticket start_timer();
  void choose_session();
  /// With a timeout of zero, a job sends each request once and does not wait for other clients.
  bool may_wait() const { return timeout_ > Millis(0); }
  bool should_retry(Error error) const;
  bool should_start_over(Error error) const;
  void stop(Error reason);
  void track(const Ticket& step);

  const Millis timeout_;
  const Client client_;
  Client session_client_;
  std::atomic<Error> stopped_ = Error::ok;
  std::mutex mutex_;
  Ticket step_;
};

/// Returns a function that calls `Job::run` with these arguments.
template <class T, class Body>
Start<T> make_start(const Client& client, Millis timeout, Body body) {
  return [client, timeout, body = std::move(body)](Callback<T> callback, Executor executor) {
    return Job::run<T>(client, timeout, body, std::move(callback), std::move(executor));
  };
}

/// Runs `body` with no timeout, and discards its outcome.
template <class Body>
Ticket in_background(const Client& client, Body body) {
  return Job::run<Done>(client, forever, std::move(body), [](const Outcome<Done>& /*ended*/) {}, run_inline);
}

/// Makes `Ticket begin(Callback<T>)` awaitable. The callback may run on any thread, even before `begin` has returned.
template <class T, class Begin>
class Step {
 public:
  Step(Job& job, const Begin& begin) : job_(job), begin_(begin) {}

  bool await_ready() {
    outcome_.error = job_.stopped_;
    return !outcome_;
  }

  bool await_suspend(std::coroutine_handle<> waiting) {
    job_.track(begin_([this, waiting](Outcome<T> outcome) {
      outcome_ = std::move(outcome);
      const bool has_begin_returned = one_has_arrived_.exchange(true);
      if (has_begin_returned) waiting.resume();
    }));
    const bool has_callback_run = one_has_arrived_.exchange(true);
    return !has_callback_run;
  }

  Outcome<T> await_resume() {
    if (const Error reason = job_.stopped_; outcome_.error == Error::cancelled && reason != Error::ok) {
      outcome_.error = reason;
    }
    return std::move(outcome_);
  }

 private:
  Job& job_;
  const Begin& begin_;
  Outcome<T> outcome_;
  /// The callback and the return from `begin` race. Both set this flag, and the later one continues the coroutine.
  std::atomic<bool> one_has_arrived_ = false;
};

template <Operation Op>
Co<typename Op::Reply> Job::call(Op operation) {
  using Reply = typename Op::Reply;
  constexpr Millis retry_delay{50};
  const auto begin = [&](Callback<Reply> done) {
    return session_client_.submit(operation, std::move(done), run_inline);
  };
  while (true) {
    Step<Reply, decltype(begin)> step(*this, begin);
    Outcome<Reply> outcome = co_await step;
    if (!should_retry(outcome.error)) co_return std::move(outcome);
    // No pause is needed after a lost connection, because the client holds the request until it has reconnected.
    if (outcome.error == Error::connection_loss) continue;
    const auto paused = co_await pause(retry_delay);
    if (!paused) co_return {paused.error};
  }
}

template <class T>
Co<T> Job::next(const Feed<T>& feed) {
  const Millis timeout = may_wait() ? forever : Millis(0);
  const auto begin = [&](Callback<T> done) { return feed.submit_next(std::move(done), run_inline, timeout); };
  Step<T, decltype(begin)> step(*this, begin);
  Outcome<T> item = co_await step;
  co_return std::move(item);
}

template <class T, class Body>
Ticket Job::run(const Client& client, Millis timeout, Body body, Callback<T> callback, Executor executor) {
  const auto job = std::make_shared<Job>(client, timeout);
  drive<T>(job, std::move(body), std::move(callback), std::move(executor));
  return Ticket(job);
}

template <class T, class Body>
Job::Detached Job::drive(std::shared_ptr<Job> job, Body body, Callback<T> callback, Executor executor) {
  const Ticket timer = job->start_timer();
  Outcome<T> outcome;
  do {
    job->choose_session();
    Outcome<T> attempt = co_await body(*job);
    outcome = std::move(attempt);
  } while (job->should_start_over(outcome.error));
  timer.cancel();

  outcome.generation = job->session_client_.only_session();
  Task task = [callback = std::move(callback), outcome = std::move(outcome)]() mutable {
    callback(std::move(outcome));
  };
  if (executor) {
    executor(std::move(task));
  } else {
    job->client_.post(std::move(task));
  }
}

}  // namespace rookery::recipes
