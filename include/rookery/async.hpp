#pragma once

// The client for Asio programs. Each operation takes a completion token, such as use_awaitable, use_future or a
// function. The handler gets (error_code, Reply), or only the error_code if the operation has no result.
//
// The handler runs on its associated executor or, if it has none, on the client's callback thread. It never runs inside
// the initiating call. Terminal and partial cancellation are supported, with the outcomes that client.hpp describes.

#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <boost/system/error_code.hpp>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "rookery/client.hpp"

template <>
struct boost::system::is_error_code_enum<rookery::Error> : std::true_type {};

namespace rookery {

namespace detail {

class ErrorCategory final : public boost::system::error_category {
 public:
  const char* name() const noexcept override { return "rookery"; }
  std::string message(int value) const override { return std::string(name_of(static_cast<Error>(value))); }
};

inline const ErrorCategory error_category;

}  // namespace detail

/// Lets `code == Error::no_node` work.
inline boost::system::error_code make_error_code(Error error) {
  if (error == Error::ok) return {};
  return {static_cast<int>(error), detail::error_category};
}

/// Adapts an Asio executor for `listen` or `submit`. While a copy of the result exists, it counts as outstanding work,
/// so `io_context::run` does not return.
template <class AsioExecutor>
Executor on(const AsioExecutor& executor) {
  return [work = boost::asio::make_work_guard(executor)](Task task) {
    boost::asio::post(work.get_executor(), std::move(task));
  };
}

namespace detail {

template <class T>
using Signature =
    std::conditional_t<std::is_same_v<T, Done>, void(boost::system::error_code), void(boost::system::error_code, T)>;

/// Remembers a cancellation that arrives before its Ticket exists. The cancellation slot must be assigned before the
/// work starts, because the handler may run at once, but the Ticket is returned only afterwards.
class LateTicket {
 public:
  void cancel() { update(nullptr); }
  void set(const Ticket& ticket) { update(&ticket); }

 private:
  void update(const Ticket* ticket) {
    std::unique_lock lock(mutex_);
    if (ticket != nullptr) ticket_ = *ticket;
    cancelled_ = cancelled_ || ticket == nullptr;
    const Ticket due = cancelled_ ? ticket_ : Ticket();
    lock.unlock();
    due.cancel();
  }

  std::mutex mutex_;
  Ticket ticket_;
  bool cancelled_ = false;
};

template <class T>
struct Initiate {
  template <class Handler, class Start>
  void operator()(Handler handler, Start&& start) const {
    namespace asio = boost::asio;
    Executor executor;
    if constexpr (!std::is_same_v<asio::associated_executor_t<Handler>, asio::system_executor>) {
      executor = on(asio::get_associated_executor(handler));
    }

    std::shared_ptr<LateTicket> late;
    if (auto slot = asio::get_associated_cancellation_slot(handler); slot.is_connected()) {
      late = std::make_shared<LateTicket>();
      slot.assign([late](asio::cancellation_type type) {
        if (!!(type & (asio::cancellation_type::terminal | asio::cancellation_type::partial))) late->cancel();
      });
    }

    Callback<T> complete = [handler = std::move(handler)](Outcome<T>&& outcome) mutable {
      if constexpr (std::is_same_v<T, Done>) {
        std::move(handler)(make_error_code(outcome.error));
      } else {
        std::move(handler)(make_error_code(outcome.error), std::move(outcome.payload));
      }
    };
    const Ticket ticket = std::forward<Start>(start)(std::move(complete), std::move(executor));
    if (late) late->set(ticket);
  }
};

}  // namespace detail

/// Turns `Ticket start(Callback<T>, Executor)` into an Asio operation. A lazy token, such as use_awaitable, stores
/// `start` and calls it later.
template <class T, class Start, class Token>
auto async_adapt(Start start, Token&& token) {
  return boost::asio::async_initiate<Token, detail::Signature<T>>(detail::Initiate<T>{}, token, std::move(start));
}

/// Reads the next item of a Watch, Stream or StatusFeed. The feed must live until the operation has started.
template <class T, class Token>
auto async_next(const Feed<T>& feed, Millis timeout, Token&& token) {
  auto start = [&feed, timeout](Callback<T> callback, Executor executor) {
    return feed.submit_next(std::move(callback), std::move(executor), timeout);
  };
  return async_adapt<T>(std::move(start), std::forward<Token>(token));
}

template <class T, class Token>
auto async_next(const Feed<T>& feed, Token&& token) {
  return async_next(feed, forever, std::forward<Token>(token));
}

/// A Client whose operations also take completion tokens. It adds no state, so any Client converts to an AsyncClient
/// that shares its session.
class AsyncClient : public Client {
 public:
  using Client::Client;
  AsyncClient(Client client) : Client(std::move(client)) {}

  AsyncClient with_timeout(Millis timeout) const { return Client::with_timeout(timeout); }
  AsyncClient in_session(Generation generation) const { return Client::in_session(generation); }

  /// Starts any operation from operations.hpp.
  template <Operation Op, class Token>
  auto async_call(Op operation, Token&& token) const {
    using Reply = typename Op::Reply;
    auto start = [client = *this, operation = std::move(operation)](Callback<Reply> done, Executor executor) {
      return client.submit(operation, std::move(done), std::move(executor));
    };
    return async_adapt<Reply>(std::move(start), std::forward<Token>(token));
  }

  template <class Token>
  auto async_close(Token&& token) const {
    auto start = [client = *this](Callback<Done> done, Executor executor) {
      client.submit_close(std::move(done), std::move(executor));
      return Ticket();
    };
    return async_adapt<Done>(std::move(start), std::forward<Token>(token));
  }

  // Shorthands for the common operations.

  template <class Token>
  auto async_create(std::string path, std::string data, CreateMode mode, Token&& token) const {
    return async_call(op::Create(std::move(path), std::move(data), mode), std::forward<Token>(token));
  }
  template <class Token>
  auto async_remove(std::string path, std::int32_t version, Token&& token) const {
    return async_call(op::Remove(std::move(path), version), std::forward<Token>(token));
  }
  template <class Token>
  auto async_set(std::string path, std::string data, std::int32_t version, Token&& token) const {
    return async_call(op::Set(std::move(path), std::move(data), version), std::forward<Token>(token));
  }
  template <class Token>
  auto async_get(std::string path, Token&& token) const {
    return async_call(op::Get(std::move(path)), std::forward<Token>(token));
  }
  template <class Token>
  auto async_get(std::string path, WatchRef watch, Token&& token) const {
    return async_call(op::Get(std::move(path), std::move(watch)), std::forward<Token>(token));
  }
  template <class Token>
  auto async_exists(std::string path, Token&& token) const {
    return async_call(op::Exists(std::move(path)), std::forward<Token>(token));
  }
  template <class Token>
  auto async_exists(std::string path, WatchRef watch, Token&& token) const {
    return async_call(op::Exists(std::move(path), std::move(watch)), std::forward<Token>(token));
  }
  template <class Token>
  auto async_get_children(std::string path, Token&& token) const {
    return async_call(op::GetChildren(std::move(path)), std::forward<Token>(token));
  }
  template <class Token>
  auto async_get_children(std::string path, WatchRef watch, Token&& token) const {
    return async_call(op::GetChildren(std::move(path), std::move(watch)), std::forward<Token>(token));
  }
  template <class Token>
  auto async_sync(std::string path, Token&& token) const {
    return async_call(op::Sync(std::move(path)), std::forward<Token>(token));
  }
  template <class Token>
  auto async_multi(std::vector<op::Multi::Part> parts, Token&& token) const {
    return async_call(op::Multi(std::move(parts)), std::forward<Token>(token));
  }
  template <class Token>
  auto async_add_watch(std::string path, WatchMode mode, WatchRef watch, Token&& token) const {
    return async_call(op::AddWatch(std::move(path), mode, std::move(watch)), std::forward<Token>(token));
  }
  template <class Token>
  auto async_open_stream(std::string path, StreamOptions options, Token&& token) const {
    return async_call(op::OpenStream(std::move(path), options), std::forward<Token>(token));
  }
};

}  // namespace rookery
