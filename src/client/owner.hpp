#pragma once

#include <memory>

#include "client/engine.hpp"
#include "rookery/client.hpp"

namespace rookery {

/// The state that the copies of a Client share. Destroying it closes the session. The engine lives on only until its
/// pending work has finished.
struct Client::Owner {
  Owner(std::shared_ptr<client::Threads> running, std::shared_ptr<client::Engine> started, std::size_t request_limit)
      : threads(std::move(running)), engine(std::move(started)), max_request_bytes(request_limit) {}
  ~Owner();

  std::shared_ptr<client::Threads> threads;
  std::shared_ptr<client::Engine> engine;
  std::size_t max_request_bytes;
  /// False in the copies that `Client::unowned` makes.
  bool closes_session = true;
};

}  // namespace rookery
