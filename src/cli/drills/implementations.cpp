#include "cli/drills/implementations.hpp"

#include <algorithm>

#include "rookery/path.hpp"
#include "rookery/recipes/config.hpp"
#include "rookery/recipes/mutex.hpp"

namespace rookery::drills {
namespace {

std::string_view number_of(std::string_view name) { return name.substr(name.rfind('-') + 1); }

class ConfigCache final : public NumberCache {
 public:
  ConfigCache(const Client& client, const std::string& path, Hooks hooks)
      : config_(client, path, std::move(hooks.parse)),
        subscription_(config_.listen(
            [listener = std::move(hooks.listener)](const recipes::Versioned<int>& number) { listener(*number); })) {}

  std::optional<int> current() const override {
    const recipes::Versioned<int> number = config_.current();
    return number ? std::optional(*number) : std::nullopt;
  }

  std::string problem() const override { return config_.status().problem; }

 private:
  recipes::Config<int> config_;
  recipes::Subscription subscription_;
};

}  // namespace

Grant acquire_mutex(const Client& client, const std::string& directory) {
  const auto lock = std::make_shared<recipes::Lock>(recipes::Mutex(client, directory).acquire().value());
  return {lock->path(), lock->token(), [lock] { return lock->state(); }, [lock] { lock->release().check(); }};
}

Grant acquire_naively(const Client& client, const std::string& directory) {
  const Created own = client.create(child_path(directory, "lock-"), {}, CreateMode::ephemeral_sequential).value();
  const Watch watch = client.make_watch();
  while (true) {
    const std::vector<std::string> queue = client.get_children(directory).value().names;
    if (queue.empty()) throw Exception(Error::no_node);
    const std::string holder = child_path(directory, std::ranges::min(queue, {}, number_of));
    if (holder == own.path) break;
    if (client.get(holder, watch)) watch.next().check();
  }
  return {own.path, own.stat.czxid, [] { return recipes::LockState::held; },
          [client, own] { client.remove(own.path).check(); }};
}

std::vector<std::string> queue_in(const Client& client, const std::string& directory) {
  std::vector<std::string> queue = client.get_children(directory).value().names;
  std::ranges::sort(queue, {}, number_of);
  for (std::string& name : queue) name = child_path(directory, name);
  return queue;
}

std::unique_ptr<NumberCache> make_config_cache(const Client& client, const std::string& path,
                                               NumberCache::Hooks hooks) {
  return std::make_unique<ConfigCache>(client, path, std::move(hooks));
}

}  // namespace rookery::drills
