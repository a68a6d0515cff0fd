#include "cli/commands/local_ensemble.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <limits>
#include <list>
#include <set>

#include "base/address.hpp"
#include "base/check.hpp"
#include "base/file.hpp"
#include "base/log.hpp"
#include "server/config/load.hpp"
#include "server/loopback.hpp"

namespace rookery::cli {
namespace {

using Path = std::filesystem::path;

Path folder_of(const Path& root, MemberId id) { return root / std::to_string(id); }

void write_file(const Path& file, std::string_view text) {
  if (!(std::ofstream(file) << text << std::flush)) throw Failure(fmt::format("cannot write {}", file.string()));
}

Roster plan_roster(std::size_t size, const config::Config& config) {
  const Path first = folder_of(config.data_dir, 1) / "zoo.cfg";
  if (exists(first)) {
    Roster kept =
        config::load(first, {{"dataDir", first.parent_path()}}, [](const std::string& /*warning*/) {}).settings.servers;
    if (kept.size() == size) return kept;
    throw Failure(fmt::format("{0} holds an ensemble of {1}: run it with --ensemble {1}, or give another --data-dir",
                              config.data_dir.string(), kept.size()));
  }
  Roster roster = server::loopback_roster(size);
  if (config.client_port == 0) return roster;
  if (config.client_port + size - 1 > std::numeric_limits<std::uint16_t>::max())
    throw Failure(fmt::format("--port {}: the members need {} ports from there on", config.client_port, size));
  for (ServerLine& line : roster) line.client_port = static_cast<std::uint16_t>(config.client_port + line.id - 1);
  return roster;
}

/// Assigns consecutive HTTP ports to the members. A port that is in use is an error if the user chose the first port,
/// and is replaced by a free port otherwise.
std::vector<std::uint16_t> plan_http_ports(const Roster& roster, const config::HttpSettings& settings) {
  std::vector<std::uint16_t> ports;
  std::set<std::uint64_t> planned;
  for (const ServerLine& line : roster) planned.insert({line.client_port, line.peer_port});
  const auto is_free = [&](std::uint64_t port) {
    return port <= std::numeric_limits<std::uint16_t>::max() && !planned.contains(port) &&
           server::is_free_on_loopback(static_cast<std::uint16_t>(port));
  };
  for (std::size_t index = 0; settings.port && index < roster.size(); ++index) {
    std::uint64_t port = *settings.port == 0 ? 0 : *settings.port + index;
    if (port != 0 && settings.is_port_chosen && !is_free(port))
      throw Failure(fmt::format("port {} is in use: stop what listens there, or give another --http-port", port));
    while (port == 0 || !is_free(port)) port = server::loopback_roster(1).front().client_port;
    planned.insert(port);
    ports.push_back(static_cast<std::uint16_t>(port));
  }
  return ports;
}

/// Creates whatever is missing of a member's folder, myid and zoo.cfg. This also recreates a folder that the user
/// deleted in order to watch the member rejoin.
void prepare_folder(const Path& folder, MemberId id, const Roster& roster, std::string_view more_keys) {
  create_directories(folder);
  if (!exists(folder / "myid")) write_file(folder / "myid", fmt::format("{}\n", id));
  if (exists(folder / "zoo.cfg")) return;
  std::string escaped;
  for (const char character : absolute(folder).string())
    escaped += character == '\\' ? "\\\\" : std::string(1, character);
  write_file(folder / "zoo.cfg", fmt::format("dataDir={}\n{}{}", escaped, more_keys, text_of(roster)));
}

/// A member's process. The destructor stops the process and waits for it.
class MemberProcess {
 public:
  MemberProcess(const Path& folder, const std::vector<std::string>& flags) : log_(folder / "server.log") {
    std::vector<std::string> words = {std::filesystem::read_symlink("/proc/self/exe"), "serve", folder / "zoo.cfg",
                                      "--data-dir", folder};
    words.insert(words.end(), flags.begin(), flags.end());
    std::vector<char*> pointers(words.size() + 1);
    std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
    const int log = ::open(log_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (log < 0) throw Failure(fmt::format("cannot write {}", log_.string()));
    pid_ = ::fork();
    if (pid_ == 0) exec(pointers, log);
    ::close(log);
    if (pid_ < 0) throw Failure("cannot start a process");
  }
  MemberProcess(const MemberProcess&) = delete;
  MemberProcess& operator=(const MemberProcess&) = delete;
  ~MemberProcess() {
    if (has_ended_) return;
    for (const int number : {SIGTERM, SIGCONT}) ::kill(pid_, number);
    ::waitpid(pid_, nullptr, 0);
  }

  pid_t pid() const { return pid_; }
  bool has_ended() {
    if (!has_ended_) has_ended_ = ::waitpid(pid_, nullptr, WNOHANG) == pid_;
    return has_ended_;
  }

  std::string last_log_line() const {
    const std::string text = read_small_file(log_);
    const std::vector<std::string_view> lines = split_list(text, "\n");
    return fmt::format("{} ends: {}", log_.string(), lines.empty() ? "" : lines.back());
  }

 private:
  [[noreturn]] static void exec(const std::vector<char*>& words, int log) {
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    ::dup2(log, STDERR_FILENO);
    ::execv(words.front(), words.data());
    ::_exit(1);
  }

  Path log_;
  pid_t pid_ = 0;
  bool has_ended_ = false;
};

void print_addresses(const Path& root, const Roster& roster, const std::list<MemberProcess>& children) {
  auto child = children.begin();
  for (const ServerLine& line : roster) {
    fmt::print(stderr, "Member {} is process {} on port {}, and logs to {}\n", line.id, child->pid(), line.client_port,
               printable((folder_of(root, line.id) / "server.log").string()));
    ++child;
  }
  fmt::print(stderr, "`rookery members --config {}` shows who leads. Ctrl-C stops them all. Clients connect to:\n",
             printable((folder_of(root, 1) / "zoo.cfg").string()));
  fmt::print("{}\n", server::connect_string(roster));
  std::fflush(stdout);
}

/// Reports members that exit, until one of the signals in `stop_signals` arrives. A member is not restarted, because
/// the user probably stopped it to see how the ensemble copes.
void report_exits(const Path& root, std::list<MemberProcess>& children, const sigset_t& stop_signals) {
  const timespec pause{.tv_nsec = 200'000'000};
  std::set<MemberId> ended;
  while (sigtimedwait(&stop_signals, nullptr, &pause) < 0) {
    MemberId id = 0;
    for (MemberProcess& child : children) {
      ++id;
      if (!child.has_ended() || ended.contains(id)) continue;
      ended.insert(id);
      fmt::print(stderr, "Member {} has ended. To bring it back: rookery serve {}\n", id,
                 printable((folder_of(root, id) / "zoo.cfg").string()));
    }
  }
}

}  // namespace

void run_local_ensemble(std::size_t size, const config::Config& config, const std::vector<std::string>& flags) {
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  for (const int number : {SIGTERM, SIGINT}) sigaddset(&stop_signals, number);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  const Roster roster = plan_roster(size, config);
  for (const ServerLine& line : roster) {
    // The ports are checked before any zoo.cfg is written. Otherwise a retry with another --port would reuse them.
    if (!server::is_free_on_loopback(line.client_port)) {
      throw Failure(fmt::format("port {} is in use: stop what listens there, or give a new ensemble another --port",
                                line.client_port));
    }
  }
  const std::vector<std::uint16_t> http_ports = plan_http_ports(roster, config.http);
  std::list<MemberProcess> children;
  for (const ServerLine& line : roster) {
    const std::string http = http_ports.empty() ? "" : fmt::format("admin.serverPort={}", http_ports[children.size()]);
    prepare_folder(folder_of(config.data_dir, line.id), line.id, roster, http + '\n');
    std::vector<std::string> own_flags = flags;
    // The port in zoo.cfg is from the first run, and may no longer be free. So the port is also passed as a flag.
    if (!http.empty()) own_flags.push_back("--set=" + http);
    children.emplace_back(folder_of(config.data_dir, line.id), own_flags);
  }

  // Wait five seconds for all members to serve. After that a majority is enough, because a member may have been removed
  // from the ensemble.
  const auto serves = [](const ServerLine& line) { return !server::loopback_mode(line.client_port).empty(); };
  const auto all_by = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  const auto enough = [&] { return std::chrono::steady_clock::now() < all_by ? size : size / 2 + 1; };
  const timespec pause{.tv_nsec = 20'000'000};
  while (static_cast<std::size_t>(std::ranges::count_if(roster, serves)) < enough()) {
    if (sigtimedwait(&stop_signals, nullptr, &pause) > 0) return;
    const auto failed = std::ranges::find_if(children, &MemberProcess::has_ended);
    if (failed != children.end()) throw Failure(fmt::format("a member did not start. {}", failed->last_log_line()));
  }
  for (std::size_t index = 0; index < http_ports.size(); ++index) {
    fmt::print(stderr, "The web page of member {} is at http{}://{}/\n", roster[index].id,
               config.http.requires_tls ? "s" : "", host_and_port(config.http.address, http_ports[index]));
  }
  print_addresses(config.data_dir, roster, children);
  report_exits(config.data_dir, children, stop_signals);
}

}  // namespace rookery::cli
