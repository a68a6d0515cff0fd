#pragma once

#include <memory>

#include "client/engine.hpp"
#include "rookery/client.hpp"

namespace rookery {

/// What the copies of a Client share. The engine outlives it only to finish what is under way.
struct Client::Owner {
  Owner(std::shared_ptr<client::Threads> running, std::shared_ptr<client::Engine> started, std::size_t request_limit)
      : threads(std::move(running)), engine(std::move(started)), max_request_bytes(request_limit) {}
  ~Owner();

  std::shared_ptr<client::Threads> threads;
  std::shared_ptr<client::Engine> engine;
  std::size_t max_request_bytes;
  bool closes_session = true;
};

}  // namespace rookery
