// The C++ half of tools/bench/caches. It fills /cache on an empty server, and times ROUNDS loads of a TreeCache. It
// then cuts a cache off while CHANGES nodes change, and counts the bytes of its catch-up. The output is JSON.
//
//   cache_bench HOST:PORT NODES CHANGES ROUNDS

#include <iostream>
#include <rookery/proxy.hpp>
#include <rookery/recipes/tree_cache.hpp>
#include <stdexcept>

namespace {

using namespace rookery;
using namespace std::chrono_literals;
using recipes::TreeCache;

constexpr int folders = 100;
constexpr std::size_t value_bytes = 100;
constexpr std::size_t creates_per_multi = 1'000;

std::string folder_of(int number) { return "/cache/folder-" + std::to_string(number % folders); }
std::string path_of(int number) { return folder_of(number) + "/node-" + std::to_string(number); }

/// Creates `nodes` nodes in all, counting /cache and its folders.
void fill(const Client& client, int nodes) {
  client.create("/cache").check();
  std::vector<op::Multi::Part> parts;
  for (int number = 0; number < nodes - 1; ++number) {
    parts.emplace_back(
        op::Create(number < folders ? folder_of(number) : path_of(number), std::string(value_bytes, 'x')));
    if (parts.size() == creates_per_multi || number == nodes - 2) client.multi(std::exchange(parts, {})).check();
  }
}

double seconds_to_load(const Client& client, std::size_t nodes) {
  const auto began = std::chrono::steady_clock::now();
  const TreeCache cache(client, "/cache");
  if (cache.wait(300s)->size() != nodes) throw std::runtime_error("the cache lacks nodes");
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

void measure_cut(const Client& writer, const std::string& server, int changes) {
  testing::Proxy proxy(server);
  const auto bytes = [&] { return proxy.counts().bytes_to_client + proxy.counts().bytes_to_server; };
  const Client client(proxy.address(), {.session_timeout = 30s});
  const TreeCache cache(client, "/cache");
  cache.wait(300s).check();

  const StatusFeed states = client.watch_status();
  proxy.refuse();
  const std::uint64_t before = bytes();
  while (states.next(30s)->state == State::connected) continue;
  const std::string value(value_bytes, 'y');
  for (int number = folders; number < folders + changes; ++number) writer.set(path_of(number), value).check();
  proxy.heal();
  client.wait_until_connected(30s).check();

  const recipes::Snapshot snapshot = cache.wait(300s).value();
  for (int number = folders; number < folders + changes; ++number) {
    if (snapshot.find(path_of(number))->data != value) throw std::runtime_error("the cache missed a change");
  }
  std::cout << R"("load_bytes": )" << before << R"(, "cut_bytes": )" << bytes() - before;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: cache_bench HOST:PORT NODES CHANGES ROUNDS");
  const int nodes = std::stoi(argv[2]);
  const int changes = std::stoi(argv[3]);
  if (nodes <= folders + changes) throw std::invalid_argument("NODES must exceed CHANGES by more than 100");
  const Client client(argv[1]);
  fill(client, nodes);
  std::cout << R"({"seconds": [)";
  for (int round = 0; round < std::stoi(argv[4]); ++round) {
    std::cout << (round > 0 ? ", " : "") << seconds_to_load(client, nodes);
  }
  std::cout << "], ";
  measure_cut(client, argv[1], changes);
  std::cout << "}\n";
} catch (const std::exception& failure) {
  std::cerr << "cache_bench: " << failure.what() << "\n";
  return 1;
}
