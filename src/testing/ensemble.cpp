#include <fmt/core.h>

#include <chrono>
#include <deque>
#include <fstream>
#include <thread>

#include "rookery/testing.hpp"
#include "server/loopback.hpp"
#include "testing/scratch_folder.hpp"

namespace rookery::testing {

struct Ensemble::Members {
  ScratchFolder scratch;
  Roster roster;
  std::deque<Server> servers;
};

Ensemble::Ensemble(int size, const Settings& settings) : members_(std::make_unique<Members>()) {
  if (size < 2 || size > 9) throw Failure(fmt::format("an ensemble for tests has 2 to 9 members, not {}", size));
  members_->roster = server::loopback_roster(size);
  Settings own = settings;
  for (const ServerLine& line : members_->roster) {
    const std::string text = line.text();
    own[fmt::format("server.{}", line.id)] = text.substr(text.find('=') + 1);
  }
  for (const ServerLine& line : members_->roster) {
    const std::filesystem::path folder = members_->scratch.path / std::to_string(line.id);
    create_directory(folder);
    std::ofstream(folder / "myid") << line.id << '\n';
    own["dataDir"] = folder;
    own["clientPort"] = std::to_string(line.client_port);
    members_->servers.emplace_back(own);
  }
  wait_for_leader();
}

Ensemble::~Ensemble() = default;

int Ensemble::size() const { return static_cast<int>(members_->servers.size()); }

std::string Ensemble::address() const { return server::connect_string(members_->roster); }

Server& Ensemble::member(int id) { return members_->servers.at(id - 1); }

int Ensemble::wait_for_leader(std::chrono::milliseconds timeout) const {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (true) {
    std::multimap<std::string, int> by_mode;
    for (int id = 1; id <= size(); ++id) {
      const Server& running = members_->servers[id - 1];
      if (running.is_running()) by_mode.emplace(server::loopback_mode(running.port()), id);
    }
    if (by_mode.count("leader") == 1 && !by_mode.contains("") && !by_mode.contains("read-only"))
      return by_mode.find("leader")->second;
    if (std::chrono::steady_clock::now() >= deadline)
      throw Failure(fmt::format("the ensemble has found no leader in {} ms", timeout.count()));
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace rookery::testing
