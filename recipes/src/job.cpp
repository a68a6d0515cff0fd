#include "job.hpp"

namespace rookery::recipes {

Job::Job(const Client& client, Millis timeout)
    : timeout_(timeout),
      client_((may_wait() ? client.with_timeout(forever) : client).unowned()),
      session_client_(client_) {}

Ticket Job::start_timer() {
  if (!may_wait() || timeout_ == forever) return {};
  const auto on_timer = [weak = weak_from_this()](const Outcome<Done>& fired) {
    if (const auto self = weak.lock(); self && fired) self->stop(Error::operation_timeout);
  };
  return client_.schedule(timeout_, on_timer, run_inline);
}

void Job::choose_session() {
  if (client_.only_session() == 0) session_client_ = client_.in_session(client_.status().generation);
}

bool Job::should_retry(Error error) const {
  return may_wait() && (error == Error::connection_loss || error == Error::session_moved ||
                        error == Error::not_read_only || error == Error::throttled || error == Error::queue_full);
}

bool Job::should_start_over(Error error) const {
  return may_wait() && error == Error::session_expired && client_.only_session() == 0;
}

void Job::stop(Error reason) {
  std::unique_lock lock(mutex_);
  if (stopped_ != Error::ok) return;
  stopped_ = reason;
  const Ticket step = step_;
  lock.unlock();
  step.cancel();
}

void Job::track(const Ticket& step) {
  std::unique_lock lock(mutex_);
  step_ = step;
  lock.unlock();
  if (stopped_ != Error::ok) step.cancel();
}

Co<Done> Job::wait_for(const Watch& watch) {
  const auto woken = co_await next<Event>(watch);
  co_return {woken.error == Error::events_dropped ? Error::ok : woken.error};
}

Co<Done> Job::pause(Millis delay) {
  const auto begin = [&](Callback<Done> done) { return client_.schedule(delay, std::move(done), run_inline); };
  Step<Done, decltype(begin)> step(*this, begin);
  const auto fired = co_await step;
  co_return fired;
}

}  // namespace rookery::recipes
