// `rookery serve ZOO_CFG` without the rest of the program, and without its checks of the data folders.

#include <cstdlib>
#include <span>

#include "base/check.hpp"
#include "base/log.hpp"
#include "server/config/load.hpp"
#include "server/server.hpp"

int main(int count, char** words) {
  using namespace rookery;
  try {
    if (count != 3) throw Failure("usage: serve_only serve ZOO_CFG");
    const auto warn = [](const std::string& message) { log::warning("{}", message); };
    server::Server server(config::load(std::span(words, count).back(), {}, warn, config::Use::serve));
    server.stop_on_signals();
    server.run();
    return EXIT_SUCCESS;
  } catch (const Failure& failure) {
    log::error("{}", failure.what());
    return EXIT_FAILURE;
  }
}
