#include "cli/warden.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <system_error>
#include <thread>

#include "base/check.hpp"
#include "base/clock.hpp"
#include "cli/output.hpp"

namespace rookery::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::array passed_signals{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
constexpr std::size_t most_order_bytes = 64 << 10;

/// A message from the owner to the supervisor. The first message is followed by the environment variables, each ending
/// in a zero byte.
struct Order {
  int signal = 0;  ///< A signal to forward to the command, or 0 if the message carries new deadlines.
  Lease lease;
};

std::string last_error() { return std::generic_category().message(errno); }

/// Sends a message without blocking. If the socket is full because the supervisor is frozen, the message is dropped; it
/// would be out of date when it was read.
void tell(int socket, const void* message, std::size_t size) {
  send(socket, message, size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

std::vector<pid_t> descendants() {
  std::multimap<pid_t, pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    // The format is "PID (NAME) STATE PARENT ...", and NAME may contain any character.
    std::string line;
    std::getline(std::ifstream(entry.path() / "stat"), line, '\0');
    const pid_t process = std::atoi(entry.path().filename().c_str());
    const std::size_t name_end = line.rfind(") ");
    if (process > 0 && name_end != std::string::npos) children.emplace(std::atoi(&line[name_end + 3]), process);
  }
  std::vector<pid_t> found{getpid()};
  for (std::size_t index = 0; index < found.size(); ++index) {
    const auto [first, last] = children.equal_range(found[index]);
    for (auto child = first; child != last; ++child) found.push_back(child->second);
    children.erase(first, last);
  }
  found.erase(found.begin());
  return found;
}

void signal_descendants(int number) {
  for (const pid_t process : descendants()) kill(process, number);
}

/// Reaps the children that have exited, and calls `on_end` for each. Returns whether any child is still running.
bool reap(const auto& on_end) {
  while (true) {
    int status = 0;
    const pid_t child = waitpid(-1, &status, WNOHANG);
    if (child <= 0) return child == 0;
    on_end(child, status);
  }
}

/// Sends SIGKILL repeatedly until no child is left, because a descendant may fork between two rounds.
void kill_descendants(const auto& on_end) {
  for (Millis pause = 1ms; reap(on_end); pause = std::min(2 * pause, 100ms)) {
    signal_descendants(SIGKILL);
    std::this_thread::sleep_for(pause);
  }
}

/// The code that runs in the supervisor process.
class Watchman {
 public:
  Watchman(int socket, std::vector<std::string> command) : socket_(socket), words_(std::move(command)) {
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, &first_mask_);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    child_signals_ = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
  }

  [[noreturn]] void run() {
    // The process takes another name so that it survives `pkill rookery`, and can then end the command.
    prctl(PR_SET_NAME, "lock-warden");
    if (child_signals_ < 0 || alarm_ < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) _exit(EXIT_FAILURE);
    const ssize_t size = recv(socket_, message_.data(), message_.size(), 0);
    if (size <= 0) _exit(EXIT_SUCCESS);
    lease_ = order().lease;
    for (char* variable = &message_[sizeof(Order)]; variable < message_.data() + size;
         variable += std::strlen(variable) + 1)
      putenv(variable);
    if (current_time() < lease_.terminate_at) {
      spawn();
      watch();
    } else {
      ending_.was_stopped = true;
    }
    tell(socket_, &ending_, sizeof(ending_));
    _exit(EXIT_SUCCESS);
  }

 private:
  Order order() const {
    Order received;
    std::memcpy(&received, message_.data(), sizeof(received));
    return received;
  }

  void spawn() {
    const pid_t warden = getpid();
    command_ = fork();
    if (command_ < 0) _exit(EXIT_FAILURE);
    // The command stays in the owner's process group, so it keeps the terminal. The supervisor moves to a group of its
    // own, so that a signal that stops or kills the owner's group does not reach it.
    if (command_ > 0) return void(setpgid(0, 0));

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != warden) _exit(EXIT_FAILURE);
    sigprocmask(SIG_SETMASK, &first_mask_, nullptr);
    std::vector<char*> arguments(words_.size() + 1);
    std::ranges::transform(words_, arguments.begin(), [](std::string& word) { return word.data(); });
    execvp(arguments[0], arguments.data());
    const int status = errno == ENOENT ? 127 : 126;
    complain(fmt::format("cannot run {}: {}", words_[0], last_error()));
    _exit(status);
  }

  void watch() {
    const auto note_end = [this](pid_t child, int status) {
      if (child != command_) return;
      ending_.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
      command_ = 0;
    };
    while (reap(note_end)) {
      take_orders();
      const Instant now = current_time();
      if (!is_ending_ && (command_ == 0 || socket_ < 0 || now >= lease_.terminate_at)) {
        is_ending_ = true;
        ending_.was_stopped = command_ != 0;
        if (now < lease_.kill_at) signal_descendants(SIGTERM);
      }
      if (now >= lease_.kill_at) return kill_descendants(note_end);
      wait_until(is_ending_ ? lease_.kill_at : lease_.terminate_at);
    }
  }

  /// Waits until `time`, a message from the owner, or the exit of a child. This uses a timerfd because poll's own
  /// timeout does not count time during which the machine is suspended.
  void wait_until(Instant time) const {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(time.time_since_epoch());
    const std::chrono::nanoseconds rest = time.time_since_epoch() - seconds;
    const itimerspec due{.it_value = {seconds.count(), rest.count()}};
    ROOKERY_CHECK(timerfd_settime(alarm_, TFD_TIMER_ABSTIME, &due, nullptr) == 0);
    std::array<pollfd, 3> sources{{{socket_, POLLIN, 0}, {child_signals_, POLLIN, 0}, {alarm_, POLLIN, 0}}};
    poll(sources.data(), sources.size(), -1);
    for (signalfd_siginfo ignored{}; read(child_signals_, &ignored, sizeof(ignored)) > 0;) {
    }
  }

  void take_orders() {
    while (socket_ >= 0) {
      const ssize_t size = recv(socket_, message_.data(), sizeof(Order), MSG_DONTWAIT);
      if (size < 0 && errno == EAGAIN) return;
      if (size <= 0) {
        socket_ = -1;
      } else if (const Order next = order(); next.signal != 0) {
        if (command_ != 0) kill(command_, next.signal);
      } else if (!is_ending_ || next.lease.kill_at < lease_.kill_at) {
        // Once SIGTERM has been sent, the time of SIGKILL can only move earlier.
        lease_ = next.lease;
      }
    }
  }

  int socket_;
  int child_signals_ = -1;
  int alarm_ = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
  sigset_t first_mask_{};
  std::vector<std::string> words_;
  std::vector<char> message_ = std::vector<char>(most_order_bytes);
  pid_t command_ = 0;  ///< The command's process id while it runs, and 0 otherwise.
  Lease lease_;
  bool is_ending_ = false;
  Warden::Ending ending_;
};

std::atomic<int> signal_socket = -1;

void pass_on(int number, siginfo_t* cause, void* /*context*/) {
  // The terminal sends Ctrl-C and the like to the whole process group, so the command has already received the signal.
  if (cause->si_code == SI_KERNEL && number != SIGHUP) return;
  const int saved = errno;
  const Order order{number, {}};
  tell(signal_socket, &order, sizeof(order));
  errno = saved;
}

}  // namespace

Warden::Warden(std::vector<std::string> command) {
  if (!std::filesystem::exists("/proc/self/stat"))
    throw Failure("without /proc, a command's children cannot be stopped");
  std::signal(SIGCHLD, SIG_DFL);  // If SIGCHLD is ignored, the kernel discards the exit statuses of children.
  std::array<int, 2> ends{};
  const bool is_prepared =
      prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0;
  process_ = is_prepared ? fork() : -1;
  if (process_ < 0) throw Failure(fmt::format("cannot start a process: {}", last_error()));
  close(ends[process_ == 0 ? 0 : 1]);
  if (process_ == 0) Watchman(ends[1], std::move(command)).run();
  socket_ = ends[0];
}

Warden::~Warden() {
  signal_socket = -1;
  close(socket_);
  while (waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void Warden::start(Lease lease, const std::vector<std::string>& variables) const {
  const Order order{0, lease};
  std::string message(reinterpret_cast<const char*>(&order), sizeof(order));
  for (const std::string& variable : variables) message.append(variable).push_back('\0');
  if (message.size() > most_order_bytes) throw Failure("the path is too long for the command's environment");
  tell(socket_, message.data(), message.size());

  signal_socket = socket_;
  struct sigaction action{};
  action.sa_sigaction = pass_on;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int number : passed_signals) sigaction(number, &action, nullptr);
}

void Warden::renew(Lease lease) const {
  const Order order{0, lease};
  tell(socket_, &order, sizeof(order));
}

std::optional<Warden::Ending> Warden::wait(Millis patience) const {
  pollfd source{socket_, POLLIN, 0};
  if (poll(&source, 1, static_cast<int>(patience.count())) <= 0) return std::nullopt;
  Ending ending;
  ssize_t size = recv(socket_, &ending, sizeof(ending), 0);
  // If the supervisor exited with a message unread, the first recv reports ECONNRESET and the second gets the result.
  if (size < 0 && errno == ECONNRESET) size = recv(socket_, &ending, sizeof(ending), 0);
  if (size == sizeof(ending)) return ending;
  kill_descendants([](pid_t /*child*/, int /*status*/) {});
  throw Failure("the process that watches over the command has died, so the command was killed");
}

}  // namespace rookery::cli
