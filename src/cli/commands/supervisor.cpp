#include "cli/commands/supervisor.hpp"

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

constexpr std::array forwarded_signals{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
constexpr std::size_t max_message_bytes = 64 << 10;

/// A message from the owner to the supervisor. The first message is followed by the environment variables, each ending
/// in a zero byte.
struct Message {
  int signal = 0;  ///< A signal to forward to the command, or 0 if the message carries new deadlines.
  Deadlines deadlines;
};

std::string last_error() { return std::generic_category().message(errno); }

/// Sends a message without blocking. If the socket is full because the supervisor is frozen, the message is dropped; it
/// would be out of date when it was read.
void send_message(int socket, const void* bytes, std::size_t size) {
  send(socket, bytes, size, MSG_DONTWAIT | MSG_NOSIGNAL);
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
class SupervisorProcess {
 public:
  SupervisorProcess(int socket, std::vector<std::string> command) : socket_(socket), words_(std::move(command)) {
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, &original_mask_);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    child_signals_ = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
  }

  [[noreturn]] void run() {
    // The process takes another name so that it survives `pkill rookery`, and can then end the command.
    prctl(PR_SET_NAME, "lock-warden");
    if (child_signals_ < 0 || timer_ < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) _exit(EXIT_FAILURE);
    const ssize_t size = recv(socket_, buffer_.data(), buffer_.size(), 0);
    if (size <= 0) _exit(EXIT_SUCCESS);
    deadlines_ = last_message().deadlines;
    for (char* variable = &buffer_[sizeof(Message)]; variable < buffer_.data() + size;
         variable += std::strlen(variable) + 1)
      putenv(variable);
    if (current_time() < deadlines_.terminate_at) {
      spawn();
      watch();
    } else {
      result_.was_stopped = true;
    }
    send_message(socket_, &result_, sizeof(result_));
    _exit(EXIT_SUCCESS);
  }

 private:
  Message last_message() const {
    Message received;
    std::memcpy(&received, buffer_.data(), sizeof(received));
    return received;
  }

  void spawn() {
    const pid_t supervisor = getpid();
    command_ = fork();
    if (command_ < 0) _exit(EXIT_FAILURE);
    // The command stays in the owner's process group, so it keeps the terminal. The supervisor moves to a group of its
    // own, so that a signal that stops or kills the owner's group does not reach it.
    if (command_ > 0) return void(setpgid(0, 0));

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor) _exit(EXIT_FAILURE);
    sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
    std::vector<char*> arguments(words_.size() + 1);
    std::ranges::transform(words_, arguments.begin(), [](std::string& word) { return word.data(); });
    execvp(arguments[0], arguments.data());
    const int status = errno == ENOENT ? 127 : 126;
    print_error(fmt::format("cannot run {}: {}", words_[0], last_error()));
    _exit(status);
  }

  void watch() {
    const auto note_end = [this](pid_t child, int status) {
      if (child != command_) return;
      result_.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
      command_ = 0;
    };
    while (reap(note_end)) {
      read_messages();
      const Instant now = current_time();
      if (!is_terminating_ && (command_ == 0 || socket_ < 0 || now >= deadlines_.terminate_at)) {
        is_terminating_ = true;
        result_.was_stopped = command_ != 0;
        if (now < deadlines_.kill_at) signal_descendants(SIGTERM);
      }
      if (now >= deadlines_.kill_at) return kill_descendants(note_end);
      wait_until(is_terminating_ ? deadlines_.kill_at : deadlines_.terminate_at);
    }
  }

  /// Waits until `time`, a message from the owner, or the exit of a child. This uses a timerfd because poll's own
  /// timeout does not count time during which the machine is suspended.
  void wait_until(Instant time) const {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(time.time_since_epoch());
    const std::chrono::nanoseconds rest = time.time_since_epoch() - seconds;
    const itimerspec due{.it_value = {seconds.count(), rest.count()}};
    ROOKERY_CHECK(timerfd_settime(timer_, TFD_TIMER_ABSTIME, &due, nullptr) == 0);
    std::array<pollfd, 3> sources{{{socket_, POLLIN, 0}, {child_signals_, POLLIN, 0}, {timer_, POLLIN, 0}}};
    poll(sources.data(), sources.size(), -1);
    for (signalfd_siginfo ignored{}; read(child_signals_, &ignored, sizeof(ignored)) > 0;) {
    }
  }

  void read_messages() {
    while (socket_ >= 0) {
      const ssize_t size = recv(socket_, buffer_.data(), sizeof(Message), MSG_DONTWAIT);
      if (size < 0 && errno == EAGAIN) return;
      if (size <= 0) {
        socket_ = -1;
      } else if (const Message next = last_message(); next.signal != 0) {
        if (command_ != 0) kill(command_, next.signal);
      } else if (!is_terminating_ || next.deadlines.kill_at < deadlines_.kill_at) {
        // Once SIGTERM has been sent, the time of SIGKILL can only move earlier.
        deadlines_ = next.deadlines;
      }
    }
  }

  int socket_;
  int child_signals_ = -1;
  int timer_ = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
  sigset_t original_mask_{};
  std::vector<std::string> words_;
  std::vector<char> buffer_ = std::vector<char>(max_message_bytes);
  pid_t command_ = 0;  ///< The command's process id while it runs, and 0 otherwise.
  Deadlines deadlines_;
  bool is_terminating_ = false;
  Supervisor::Result result_;
};

std::atomic<int> signal_socket = -1;

void forward_signal(int number, siginfo_t* cause, void* /*context*/) {
  // The terminal sends Ctrl-C and the like to the whole process group, so the command has already received the signal.
  if (cause->si_code == SI_KERNEL && number != SIGHUP) return;
  const int saved = errno;
  const Message message{number, {}};
  send_message(signal_socket, &message, sizeof(message));
  errno = saved;
}

}  // namespace

Supervisor::Supervisor(std::vector<std::string> command) {
  if (!std::filesystem::exists("/proc/self/stat"))
    throw Failure("without /proc, a command's children cannot be stopped");
  std::signal(SIGCHLD, SIG_DFL);  // If SIGCHLD is ignored, the kernel discards the exit statuses of children.
  std::array<int, 2> ends{};
  const bool is_prepared =
      prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0;
  process_ = is_prepared ? fork() : -1;
  if (process_ < 0) throw Failure(fmt::format("cannot start a process: {}", last_error()));
  close(ends[process_ == 0 ? 0 : 1]);
  if (process_ == 0) SupervisorProcess(ends[1], std::move(command)).run();
  socket_ = ends[0];
}

Supervisor::~Supervisor() {
  signal_socket = -1;
  close(socket_);
  while (waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void Supervisor::start(Deadlines deadlines, const std::vector<std::string>& variables) const {
  const Message message{0, deadlines};
  std::string bytes(reinterpret_cast<const char*>(&message), sizeof(message));
  for (const std::string& variable : variables) bytes.append(variable).push_back('\0');
  if (bytes.size() > max_message_bytes) throw Failure("the path is too long for the command's environment");
  send_message(socket_, bytes.data(), bytes.size());

  signal_socket = socket_;
  struct sigaction action{};
  action.sa_sigaction = forward_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int number : forwarded_signals) sigaction(number, &action, nullptr);
}

void Supervisor::renew(Deadlines deadlines) const {
  const Message message{0, deadlines};
  send_message(socket_, &message, sizeof(message));
}

std::optional<Supervisor::Result> Supervisor::wait(Millis timeout) const {
  pollfd source{socket_, POLLIN, 0};
  if (poll(&source, 1, static_cast<int>(timeout.count())) <= 0) return std::nullopt;
  Result result;
  ssize_t size = recv(socket_, &result, sizeof(result), 0);
  // If the supervisor exited with a message unread, the first recv reports ECONNRESET and the second gets the result.
  if (size < 0 && errno == ECONNRESET) size = recv(socket_, &result, sizeof(result), 0);
  if (size == sizeof(result)) return result;
  kill_descendants([](pid_t /*child*/, int /*status*/) {});
  throw Failure("the process that watches over the command has died, so the command was killed");
}

}  // namespace rookery::cli
