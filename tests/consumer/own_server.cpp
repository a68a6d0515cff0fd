#include <iostream>
#include <rookery/recipes/mutex.hpp>
#include <rookery/testing.hpp>

int main() {
  const rookery::testing::Server server;
  const rookery::Client client(server.address());
  const rookery::recipes::Mutex mutex(client, "/consumer");
  std::cout << name_of(mutex.acquire().value().state()) << "\n";
}
