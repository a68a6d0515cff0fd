// Runs contenders that take a Mutex and release it at once, for ever. For each line of input the program prints the
// number of hand-overs so far. JavaLoad.java does the same with Curator, and tools/bench/compare runs both.
//
//   lock_bench HOST:PORT CONTENDERS SESSIONS

#include <atomic>
#include <cstdlib>
#include <iostream>
#include <rookery/recipes/mutex.hpp>
#include <vector>

namespace {

using rookery::recipes::Lock;
using rookery::recipes::Mutex;

std::atomic<long> hand_overs = 0;
rookery::Zxid last_token{};  // Only the runtime's single callback thread uses this.

void contend(const Mutex& mutex) {
  mutex.submit_acquire([&mutex](rookery::Outcome<Lock> granted) {
    if (granted.error == rookery::Error::closed) return;
    if (granted->token() <= last_token) throw std::logic_error("a fencing token did not rise");
    last_token = granted->token();
    ++hand_overs;
    granted.payload = {};  // Destroying the Lock releases it.
    contend(mutex);
  });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4 || std::atoi(argv[2]) < 1 || std::atoi(argv[3]) < 1) {
    std::cerr << "usage: lock_bench HOST:PORT CONTENDERS SESSIONS\n";
    return 2;
  }
  const rookery::Options options{.session_timeout = rookery::Millis(40'000), .runtime = rookery::Runtime()};
  std::vector<rookery::Client> clients;
  std::vector<Mutex> mutexes;
  for (int i = 0; i < std::atoi(argv[3]); ++i) {
    clients.emplace_back(argv[1], options).wait_until_connected(options.request_timeout).check();
    mutexes.emplace_back(clients.back(), "/bench/mutex");
  }
  for (int i = 0; i < std::atoi(argv[2]); ++i) contend(mutexes[i % mutexes.size()]);
  for (std::string line; std::getline(std::cin, line);) std::cout << hand_overs << '\n' << std::flush;
  // Closing the sessions one by one would only pass the lock along.
  std::_Exit(0);
}
