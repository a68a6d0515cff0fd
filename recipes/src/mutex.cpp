// The nodes are named as Curator names them, so that these locks and Curator's exclude each other.

#include "rookery/recipes/mutex.hpp"

#include <stdexcept>

#include "nodes.hpp"
#include "queue.hpp"
#include "rookery/path.hpp"

namespace rookery::recipes {
namespace {

constexpr std::string_view mutex_kind = "lock-";
constexpr std::string_view reader_kind = "__READ__";
constexpr std::string_view writer_kind = "__WRIT__";
constexpr std::string_view reader_or_writer = "__";

}  // namespace

Lockable::Lockable(Client client, Queue queue)
    : client_(std::move(client)), queue_(std::make_shared<Queue>(std::move(queue))) {}

Start<Lock> Lockable::acquiring(Millis timeout) const {
  const auto take = queue_->leases == 0 ? acquire_lock : acquire_lease;
  return make_start<Lock>(client_, timeout, [take, queue = queue_](Job& job) { return take(job, *queue); });
}

Mutex::Mutex(Client client, std::string path, std::string data, std::optional<Acl> acl)
    : Lockable(std::move(client),
               {checked_path(std::move(path)), mutex_kind, mutex_kind, std::move(data), std::move(acl)}) {}

SharedMutex::SharedMutex(Client client, std::string path, std::string data, std::optional<Acl> acl)
    : reader_(client, {checked_path(path), reader_kind, writer_kind, data, acl}),
      writer_(std::move(client), {std::move(path), writer_kind, reader_or_writer, std::move(data), std::move(acl)}) {}

Semaphore::Semaphore(Client client, const std::string& path, std::size_t leases, std::string data,
                     std::optional<Acl> acl)
    : Lockable(std::move(client), {child_path(checked_path(path), "locks"), mutex_kind, mutex_kind, std::move(data),
                                   std::move(acl), child_path(path, "leases"), leases}) {
  if (leases == 0) throw std::invalid_argument("a semaphore needs at least one lease");
}

}  // namespace rookery::recipes
