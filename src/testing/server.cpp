#include "server/server.hpp"

#include <exception>
#include <optional>
#include <thread>
#include <utility>

#include "base/check.hpp"
#include "base/log.hpp"
#include "rookery/testing.hpp"
#include "server/config/load.hpp"
#include "testing/scratch_folder.hpp"

namespace rookery::testing {
namespace {

config::Config config_of(const Settings& settings) {
  std::vector<config::Property> properties;
  for (const auto& [key, value] : settings) properties.push_back({key, value, "test settings"});
  return config::load(std::nullopt, properties, [](const std::string& warning) { log::warning("{}", warning); });
}

}  // namespace

class Server::Instance {
 public:
  ~Instance() { halt(); }

  void start(Settings changes) {
    changes.insert(settings_.begin(), settings_.end());
    const config::Config wanted = config_of(changes);
    stop();
    server_.emplace(wanted);
    config = wanted;
    config.client_port = server_->client_port();
    settings_ = std::move(changes);
    settings_["clientPort"] = std::to_string(config.client_port);
    thread_ = std::thread([this] {
      try {
        server_->run();
      } catch (...) {
        failure_ = std::current_exception();
      }
    });
  }

  void stop() {
    halt();
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  void crash() {
    if (is_running()) server_->halt();
    stop();
  }

  bool is_running() const { return thread_.joinable(); }

  config::Config config;

 private:
  void halt() {
    if (!is_running()) return;
    server_->stop();
    thread_.join();
    server_.reset();
  }

  ScratchFolder scratch_;
  Settings settings_ = {
      {"dataDir", scratch_.path},       {"clientPortAddress", "127.0.0.1"}, {"clientPort", "0"},
      {"minSessionTimeout", "100"},     {"maxSessionTimeout", "60000"},     {"maxClientCnxns", "0"},
      {"extendedTypesEnabled", "true"}, {"4lw.commands.whitelist", "*"},    {"admin.serverPort", "0"},
  };
  std::optional<server::Server> server_;
  std::thread thread_;
  std::exception_ptr failure_;
};

Server::Server(const Settings& settings) : instance_(std::make_unique<Instance>()) { instance_->start(settings); }

Server::~Server() = default;

std::uint16_t Server::port() const { return instance_->config.client_port; }

std::string Server::address() const { return fmt::format("127.0.0.1:{}", port()); }

const std::filesystem::path& Server::data_dir() const { return instance_->config.data_dir; }

void Server::stop() { instance_->stop(); }

void Server::crash() { instance_->crash(); }

bool Server::is_running() const { return instance_->is_running(); }

void Server::restart(const Settings& changes) { instance_->start(changes); }

}  // namespace rookery::testing
