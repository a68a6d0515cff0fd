// A cache, a configuration and a service registry, with blocking calls.
//
//   example_blocking_caches HOST:PORT

#include <iostream>
#include <rookery/recipes/config.hpp>
#include <rookery/recipes/service_registry.hpp>
#include <rookery/recipes/tree_cache.hpp>
#include <stdexcept>

using namespace std::chrono_literals;
using namespace rookery::recipes;

int parse_limit(std::string_view text) {
  const int limit = std::stoi(std::string(text));
  if (limit <= 0) throw std::invalid_argument("the limit must be positive");
  return limit;
}

void configure(const rookery::Client& client) {
  const Config<int> limit(client, "/app/limit", parse_limit);
  limit.publish("100", rookery::Stat{}, 10s);  // A default, unless there is a version already.
  const Versioned<int> read = limit.wait(10s).value();
  const auto published = limit.publish(std::to_string(*read * 2), read.stat, 10s);
  std::cout << (published ? "doubled " : "could not double ") << *read << "\n";
}

void mirror(const rookery::Client& client) {
  const TreeCache cache(client, "/app");
  const Snapshot snapshot = cache.wait(10s).value();
  for (const CachedNode* node : snapshot.children("/app")) std::cout << node->path << " = " << node->data << "\n";
  const Subscription subscription = cache.listen([](const CacheUpdate& update) {
    for (const Difference& change : update.changes) {
      if (change.after == nullptr) std::cout << change.path() << " is gone\n";
    }
  });
}

void discover(const rookery::Client& client) {
  const auto is_ready = [](const Instance& instance) { return instance.data == "ready"; };
  const ServiceRegistry web(client, "/services/web", {.probe = is_ready, .subset_size = 3});
  const Registration self = web.add("host-a:8080", "ready", 10s).value();
  const ServiceRegistry::List instances = web.wait(10s).value();
  for (const Instance& instance : instances->healthy) std::cout << instance.address << " is healthy\n";
}

int main(int argc, char** argv) {
  const rookery::Client client(argc > 1 ? argv[1] : "localhost:2181");
  configure(client);
  mirror(client);
  discover(client);
}
