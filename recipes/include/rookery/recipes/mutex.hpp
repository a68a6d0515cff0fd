#pragma once

// Locks that are granted in the order of asking. Each has a directory to itself, which is made when needed, as a
// container. `data` goes into each contender's node, to tell people who it is. `acl` goes on every node that is made,
// and must let all contenders read, create and delete. Constructors throw std::invalid_argument on a bad path.

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "rookery/client.hpp"
#include "rookery/recipes/lock.hpp"

namespace rookery::recipes {

struct Queue;

/// What can be acquired. It holds no lock itself and is not reentrant: each call is a contender of its own.
class Lockable {
 public:
  /// Waits for its turn. If the session expires meanwhile it queues again, at the back. A call that fails leaves no
  /// node behind; one that is cancelled too late gives its lock. `sequence_exhausted` says that the server has run out
  /// of sequence numbers for the directory.
  Outcome<Lock> acquire(Millis timeout = forever) const { return block_on<Lock>(acquiring(timeout)); }
  Ticket submit_acquire(Callback<Lock> callback, Executor executor = {}, Millis timeout = forever) const {
    return acquiring(timeout)(std::move(callback), std::move(executor));
  }
  template <class Token>
  auto async_acquire(Millis timeout, Token&& token) const {
    return async_adapt<Lock>(acquiring(timeout), std::forward<Token>(token));
  }

 protected:
  Lockable(Client client, Queue queue);

  Client client_;
  std::shared_ptr<const Queue> queue_;

 private:
  friend class SharedMutex;

  Start<Lock> acquiring(Millis timeout) const;
};

/// One holder at a time. On the same path it excludes Curator's InterProcessMutex.
class Mutex : public Lockable {
 public:
  Mutex(Client client, std::string path, std::string data = {}, std::optional<Acl> acl = {});
};

/// One writer or many readers; a reader waits for the writers that asked before it. On the same path it works with
/// Curator's InterProcessReadWriteLock.
class SharedMutex {
 public:
  SharedMutex(Client client, std::string path, std::string data = {}, std::optional<Acl> acl = {});

  const Lockable& reader() const { return reader_; }
  const Lockable& writer() const { return writer_; }

 private:
  Lockable reader_;
  Lockable writer_;
};

/// Up to `leases` holders, a number on which all its users must agree. On the same path it works with Curator's
/// InterProcessSemaphoreV2.
class Semaphore : public Lockable {
 public:
  Semaphore(Client client, const std::string& path, std::size_t leases, std::string data = {},
            std::optional<Acl> acl = {});
};

}  // namespace rookery::recipes
