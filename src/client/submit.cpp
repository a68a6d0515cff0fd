// `Client::submit`, and the typed part of a call: it encodes the operation, decodes the reply, and runs the callback.

#include <type_traits>

#include "client/checkpoint.hpp"
#include "client/inspect.hpp"
#include "client/owner.hpp"
#include "client/replies.hpp"

namespace rookery {
namespace client {
namespace {

/// Counts one request against the engine's limits on pending requests, for as long as this object lives.
class Reservation {
 public:
  Reservation() = default;
  Reservation(const std::shared_ptr<Engine>& engine, std::size_t bytes)
      : engine_(engine->reserve(bytes) ? engine : nullptr), bytes_(bytes) {}
  Reservation(Reservation&&) noexcept = default;
  Reservation& operator=(Reservation&& other) noexcept {
    std::swap(engine_, other.engine_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Reservation() {
    if (engine_) engine_->release(bytes_);
  }

  explicit operator bool() const { return engine_ != nullptr; }

 private:
  std::shared_ptr<Engine> engine_;
  std::size_t bytes_ = 0;
};

class UserCall : public Call, public Cancellable, public std::enable_shared_from_this<UserCall> {
 public:
  UserCall(std::shared_ptr<Engine> engine, Executor executor)
      : engine_(std::move(engine)), executor_(std::move(executor)) {}

  Ticket start(std::size_t max_request_bytes) {
    if (request.watch && request.watch->engine.lock() != engine_) request.refusal = Error::bad_arguments;
    // The path of a watch or stream must also fit into the larger request that restores it on a new connection.
    const std::size_t margin = request.watch || request.stream ? set_watches_overhead : 0;
    const bool fits = request.frame.size() + margin <= wire::length_bytes + max_request_bytes;
    if (request.refusal == Error::ok && !fits) request.refusal = Error::request_too_large;
    if (request.refusal == Error::ok) {
      reservation_ = Reservation(engine_, request.frame.size());
      if (!reservation_) request.refusal = Error::queue_full;
    }
    if (request.refusal != Error::ok) {
      finish({request.refusal, engine_->shared_status().status(current_time()).generation});
      return {};
    }
    Ticket ticket(weak_from_this());
    engine_->submit(shared_from_this());
    return ticket;
  }

  void cancel() override {
    engine_->post([self = shared_from_this()](Session& session, Instant now) { session.cancel(*self, now); });
  }

 protected:
  std::shared_ptr<Engine> engine_;
  Executor executor_;
  Reservation reservation_;
};

template <class Reply>
class TypedCall final : public UserCall {
 public:
  TypedCall(std::shared_ptr<Engine> engine, Callback<Reply> callback, Executor executor)
      : UserCall(std::move(engine), std::move(executor)), callback_(std::move(callback)) {}

  Reply reply{};

 private:
  void complete(const Answer& answer) override {
    Outcome<Reply> outcome = decode_reply(request, answer, engine_->chroot(), std::move(reply));
    // A cancelled call stays in the pipeline until its reply arrives, and must not keep the user's callback or executor
    // alive for that long. So they are moved out of the call here. The reservation is released first, so that the
    // callback can submit another request.
    engine_->loop()->deliver(std::exchange(executor_, {}),
                             [reservation = std::move(reservation_), callback = std::move(callback_),
                              outcome = std::move(outcome)]() mutable {
                               reservation = {};
                               callback(std::move(outcome));
                             });
  }

  Callback<Reply> callback_;
};

}  // namespace
}  // namespace client

template <Operation Op>
Ticket Client::submit(const Op& operation, Callback<typename Op::Reply> callback, Executor executor) const {
  const std::shared_ptr<client::Engine>& engine = owner_->engine;
  const auto call =
      std::make_shared<client::TypedCall<typename Op::Reply>>(engine, std::move(callback), std::move(executor));
  if constexpr (std::is_same_v<Op, op::OpenStream>) {
    const auto box = engine->make_stream(operation.path, operation.options);
    call->request = client::encode(operation, box);
    call->reply = Stream(box, owner_->threads);
  } else {
    call->request = client::encode(operation, engine->chroot());
  }
  call->deadline = client::later(current_time(), timeout_);
  call->only_in = generation_;
  return call->start(owner_->max_request_bytes);
}

template Ticket Client::submit(const op::Create&, Callback<op::Create::Reply>, Executor) const;
template Ticket Client::submit(const op::Remove&, Callback<op::Remove::Reply>, Executor) const;
template Ticket Client::submit(const op::Set&, Callback<op::Set::Reply>, Executor) const;
template Ticket Client::submit(const op::Get&, Callback<op::Get::Reply>, Executor) const;
template Ticket Client::submit(const op::GetChildren&, Callback<op::GetChildren::Reply>, Executor) const;
template Ticket Client::submit(const op::Exists&, Callback<op::Exists::Reply>, Executor) const;
template Ticket Client::submit(const op::GetAcl&, Callback<op::GetAcl::Reply>, Executor) const;
template Ticket Client::submit(const op::Sync&, Callback<op::Sync::Reply>, Executor) const;
template Ticket Client::submit(const op::CountDescendants&, Callback<op::CountDescendants::Reply>, Executor) const;
template Ticket Client::submit(const op::GetEphemerals&, Callback<op::GetEphemerals::Reply>, Executor) const;
template Ticket Client::submit(const op::SetAcl&, Callback<op::SetAcl::Reply>, Executor) const;
template Ticket Client::submit(const op::Multi&, Callback<op::Multi::Reply>, Executor) const;
template Ticket Client::submit(const op::MultiRead&, Callback<op::MultiRead::Reply>, Executor) const;
template Ticket Client::submit(const op::AddWatch&, Callback<op::AddWatch::Reply>, Executor) const;
template Ticket Client::submit(const op::IsWatched&, Callback<op::IsWatched::Reply>, Executor) const;
template Ticket Client::submit(const op::AddAuth&, Callback<op::AddAuth::Reply>, Executor) const;
template Ticket Client::submit(const op::WhoAmI&, Callback<op::WhoAmI::Reply>, Executor) const;
template Ticket Client::submit(const op::GetConfig&, Callback<op::GetConfig::Reply>, Executor) const;
template Ticket Client::submit(const op::Reconfig&, Callback<op::Reconfig::Reply>, Executor) const;
template Ticket Client::submit(const op::OpenStream&, Callback<op::OpenStream::Reply>, Executor) const;
template Ticket Client::submit(const op::ListPage&, Callback<op::ListPage::Reply>, Executor) const;
template Ticket Client::submit(const op::WatchPredecessor&, Callback<op::WatchPredecessor::Reply>, Executor) const;
template Ticket Client::submit(const op::ListMembers&, Callback<op::ListMembers::Reply>, Executor) const;
template Ticket Client::submit(const op::ChangeMembers&, Callback<op::ChangeMembers::Reply>, Executor) const;
template Ticket Client::submit(const op::HandOver&, Callback<op::HandOver::Reply>, Executor) const;
template Ticket Client::submit(const op::ListSessions&, Callback<op::ListSessions::Reply>, Executor) const;
template Ticket Client::submit(const op::ExpireSession&, Callback<op::ExpireSession::Reply>, Executor) const;
template Ticket Client::submit(const op::InspectLock&, Callback<op::InspectLock::Reply>, Executor) const;
template Ticket Client::submit(const op::ListWatches&, Callback<op::ListWatches::Reply>, Executor) const;
template Ticket Client::submit(const op::ListHotPaths&, Callback<op::ListHotPaths::Reply>, Executor) const;
template Ticket Client::submit(const client::ReadCheckpoint&, Callback<client::CheckpointPage>, Executor) const;

}  // namespace rookery
