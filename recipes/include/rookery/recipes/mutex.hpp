#pragma once

// Fair locks, which are granted in the order of the requests. Each lock needs a directory of its own, which is created
// as a container when it is needed.
//
// In each constructor, `data` is stored in every contender's node, so that operators can tell who it is. `acl` is set
// on every node that the lock creates, and must let all contenders read, create and delete. Constructors throw
// std::invalid_argument on a bad path.

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "rookery/client.hpp"
#include "rookery/recipes/lock.hpp"

namespace rookery::recipes {

struct Queue;

/// The common base of the locks. Any thread may call its functions. It holds no lock itself, and is not reentrant: each
/// call of `acquire` is a separate contender.
class Lockable {
 public:
  /// Waits until the lock is granted. If the session expires meanwhile, the call joins the back of the queue in the new
  /// session. A call that fails leaves no node behind. A call that is cancelled after the grant still returns its lock.
  /// `sequence_exhausted` means that the server has run out of sequence numbers for the directory.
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

/// A lock with one holder at a time. It can share a path with Curator's InterProcessMutex.
class Mutex : public Lockable {
 public:
  Mutex(Client client, std::string path, std::string data = {}, std::optional<Acl> acl = {});
};

/// A lock for one writer or many readers. A reader waits for the writers that asked before it. It can share a path with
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

/// A lock with up to `leases` holders. All its users must pass the same number, and zero throws std::invalid_argument.
/// It can share a path with Curator's InterProcessSemaphoreV2.
class Semaphore : public Lockable {
 public:
  Semaphore(Client client, const std::string& path, std::size_t leases, std::string data = {},
            std::optional<Acl> acl = {});
};

}  // namespace rookery::recipes
