// An instance's node is named ADDRESS#ID#GENERATION. The name differs in each session, so a new session cannot mistake
// the node of an earlier session, which the server is about to expire, for its own.

#include "cache/registration.hpp"

#include <atomic>
#include <random>
#include <vector>

#include "nodes.hpp"
#include "rookery/path.hpp"

namespace rookery::recipes {
namespace cache {
namespace {

constexpr char separator = '#';

std::string random_id() {
  std::random_device random;
  return std::to_string(std::uniform_int_distribution<std::uint64_t>()(random));
}

Co<Done> remove_all(Job& job, const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    const op::Remove remove(path);
    Error error = Error::outcome_unknown;
    while (error == Error::outcome_unknown) {
      const auto removed = co_await job.call(remove);
      error = removed.error;
    }
    if (error == Error::session_expired) co_return {error};
  }
  co_return {};
}

}  // namespace

class RegistrationImpl : public std::enable_shared_from_this<RegistrationImpl> {
 public:
  /// `node.path` ends with the address. The id and the generation are appended for each session.
  RegistrationImpl(const Client& client, op::Create node) : client_(client.unowned()), node_(std::move(node)) {}

  const std::string id = random_id();

  /// Creates the node, and starts the background job that keeps it registered. On failure, `handle` is not moved, and
  /// its destructor removes any node that was created.
  Co<Registration> start(Job& job, Registration& handle) {
    const auto created = co_await create_node(job);
    if (!created) co_return {created.error};
    const auto self = shared_from_this();
    keep_job_ = Job::run<Done>(
        client_, forever, [self](Job& background) { return self->keep_registered(background); },
        [self](const Outcome<Done>& /*ended*/) { self->remove_nodes(); }, run_inline);
    co_return {.payload = std::move(handle)};
  }

  bool is_registered() const {
    const Status status = client_.status();
    return !is_withdrawn_ && status.state == State::connected && status.generation == registered_in_;
  }

  void withdraw() {
    const bool was_withdrawn = is_withdrawn_.exchange(true);
    if (was_withdrawn) return;
    if (keep_job_) {
      keep_job_->cancel();  // The job calls `remove_nodes` when it ends.
    } else {
      remove_nodes();
    }
  }

 private:
  Co<Done> create_node(Job& job) {
    const Generation generation = job.client().only_session();
    op::Create create = node_;
    create.path += separator + id + separator + std::to_string(generation);
    if (paths_.empty() || paths_.back() != create.path) paths_.push_back(create.path);
    const auto ensured = co_await ensure_node(job, create);
    if (!ensured) co_return ensured;
    registered_in_ = generation;

    // Delete the nodes of earlier sessions. The server may not have expired those sessions yet, and their nodes would
    // otherwise stay after a withdrawal.
    const std::vector<std::string> earlier(paths_.begin(), paths_.end() - 1);
    const auto removed = co_await remove_all(job, earlier);
    if (removed && !is_withdrawn_) paths_ = {create.path};
    co_return removed;
  }

  /// Watches the node, and creates it again whenever it is deleted.
  Co<Done> keep_registered(Job& job) {
    constexpr Millis after_refusal{1'000};
    const Watch watch = job.client().make_watch();
    while (true) {
      const auto waited = co_await wait_for_node_change(job, watch);
      if (waited.error == Error::session_expired) co_return waited;
      if (waited) continue;
      const auto paused = co_await job.pause(after_refusal);
      if (!paused) co_return paused;
    }
  }

  Co<Done> wait_for_node_change(Job& job, const Watch& watch) {
    if (registered_in_ != job.client().only_session()) {
      const auto created = co_await create_node(job);
      if (!created) co_return created;
    }
    const op::Get look(paths_.back(), watch);
    const auto found = co_await job.call(look);
    if (found.error == Error::no_node) registered_in_ = 0;
    if (!found) co_return {found.error == Error::no_node ? Error::ok : found.error};
    const auto woken = co_await job.wait_for(watch);
    co_return woken;
  }

  void remove_nodes() {
    registered_in_ = 0;
    in_background(client_, [paths = paths_](Job& job) { return remove_all(job, paths); });
  }

  const Client client_;
  const op::Create node_;
  /// Every node that may exist, with the current one last. Only one job at a time uses this.
  std::vector<std::string> paths_;
  std::optional<Ticket> keep_job_;  ///< Set before the user gets the handle, so it needs no lock.
  std::atomic<Generation> registered_in_ = 0;
  std::atomic<bool> is_withdrawn_ = false;
};

Start<Registration> registering(const Client& client, const std::string& directory, const std::string& address,
                                std::string data, std::optional<Acl> acl, Millis timeout) {
  // A bad address becomes an empty path, which the client refuses with `bad_arguments`.
  const bool is_name = !address.empty() && address.find('/') == std::string::npos;
  const op::Create node(is_name ? child_path(directory, address) : "", std::move(data), CreateMode::ephemeral,
                        std::move(acl));
  return [client, node, timeout](Callback<Registration> callback, Executor executor) {
    const auto impl = std::make_shared<RegistrationImpl>(client, node);
    auto body = [impl, handle = Registration(impl)](Job& job) mutable { return impl->start(job, handle); };
    return Job::run<Registration>(client, timeout, std::move(body), std::move(callback), std::move(executor));
  };
}

Instance instance_of(const CachedNode& node) {
  const std::string name(base_name(node.path));
  const std::size_t id_end = name.rfind(separator);
  const std::size_t address_end = name.substr(0, id_end).rfind(separator);
  if (address_end == std::string::npos) return {name, std::to_string(to_int(node.stat.czxid)), node.data};
  return {name.substr(0, address_end), name.substr(address_end + 1, id_end - address_end - 1), node.data};
}

}  // namespace cache

Registration& Registration::operator=(Registration&& other) noexcept {
  Registration old(std::move(other));
  std::swap(impl_, old.impl_);
  return *this;
}

std::string Registration::id() const { return impl_ ? impl_->id : ""; }

bool Registration::is_registered() const { return impl_ && impl_->is_registered(); }

void Registration::withdraw() const {
  if (impl_) impl_->withdraw();
}

}  // namespace rookery::recipes
