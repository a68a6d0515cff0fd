// Tests the recipes together with other programs: Curator, and the examples.

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "lock_fixture.hpp"
#include "rookery/recipes/barrier.hpp"
#include "rookery/recipes/counter.hpp"
#include "rookery/recipes/leader_election.hpp"
#include "unit/client/examples.hpp"

namespace rookery::test {
namespace {

/// Runs a shell command and exchanges lines with it. The command must exit with success when its input ends.
class Program {
 public:
  explicit Program(std::string command) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw std::runtime_error("no sockets");
    socket_ = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
    std::string shell = "/bin/sh";
    std::string flag = "-c";
    const std::array<char*, 4> arguments{shell.data(), flag.data(), command.data(), nullptr};
    EXPECT_EQ(posix_spawn(&process_, shell.c_str(), &actions, nullptr, arguments.data(), environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
  }
  Program(const Program&) = delete;
  ~Program() {
    close(socket_);
    int status = 0;
    waitpid(process_, &status, 0);
    EXPECT_EQ(status, 0);
  }

  void tell(const std::string& line) const { send(socket_, (line + "\n").c_str(), line.size() + 1, MSG_NOSIGNAL); }

  std::string read_line() const {
    std::string text;
    for (char next = 0; read(socket_, &next, 1) == 1 && next != '\n';) text += next;
    return text;
  }

  std::string ask(const std::string& line) const {
    tell(line);
    return read_line();
  }

 private:
  int socket_ = -1;
  pid_t process_ = 0;
};

class Programs : public LockTest {
 protected:
  /// Each waits for the other, and is woken by its release.
  void expect_exclusion(const Program& curator, const std::string& theirs, const Lockable& ours,
                        const std::string& directory) const {
    SCOPED_TRACE(theirs);
    ASSERT_EQ(curator.ask("acquire " + theirs), "done");
    EXPECT_EQ(ours.acquire(Millis(0)).error, Error::operation_timeout);
    Pending<Lock> waiter = queue_up(ours, directory);
    EXPECT_FALSE(waiter.has_ended(briefly));
    curator.ask("release " + theirs);
    const Lock lock = waiter.outcome().value();

    ASSERT_EQ(curator.ask("try " + theirs), "false");
    curator.tell("acquire " + theirs);
    wait_for_nodes(2, directory);
    lock.release().check();
    EXPECT_EQ(curator.read_line(), "done");
    curator.ask("release " + theirs);
  }
};

TEST_F(Programs, CuratorsRecipesWorkWithOurs) {
  const Program curator(
      "java -XX:TieredStopAtLevel=1 -Dorg.slf4j.simpleLogger.defaultLogLevel=error -cp \"$('" LOCK_TESTS
      "/../../../tools/zookeeper/classpath')\" '" LOCK_TESTS "/CuratorPeer.java' " +
      server_address() + root);
  const SharedMutex shared(other, "/shared");
  expect_exclusion(curator, "mutex", Mutex(other, "/mutex"), "/mutex");
  expect_exclusion(curator, "writer", shared.writer(), "/shared");
  expect_exclusion(curator, "writer", shared.reader(), "/shared");
  expect_exclusion(curator, "reader", shared.writer(), "/shared");
  expect_exclusion(curator, "lease", Semaphore(other, "/pool", 1), "/pool/leases");

  // Curator's writer can become a reader in its place in line.
  curator.ask("acquire writer");
  Pending<Lock> writer = queue_up(shared.writer(), "/shared");
  curator.ask("acquire reader");
  curator.ask("release writer");
  EXPECT_FALSE(writer.has_ended(briefly));
  curator.ask("release reader");
  writer.outcome()->release().check();
  curator.ask("acquire reader");
  EXPECT_TRUE(shared.reader().acquire(Millis(0)));

  const LeaderElection election(other, "/election", "c++");
  const Lock leadership = election.acquire().value();
  curator.ask("stand");
  wait_for_nodes(2, "/election");
  EXPECT_EQ(curator.ask("leader"), "c++");
  leadership.release().check();
  curator.ask("lead");
  EXPECT_EQ(election.wait_for_leader(leadership.token())->id, "java");

  curator.ask("raise");
  EXPECT_EQ(Barrier(other, "/barrier").wait(Millis(0)).error, Error::operation_timeout);
  Counter(other, "/counter").add(-300).check();
  EXPECT_EQ(curator.ask("add"), "-299");
  EXPECT_EQ(Counter(other, "/counter").get().value(), -299);
}

TEST_F(Programs, TheExamplesRunAndLeaveNoLock) {
  EXPECT_EQ(output_of("blocking_locks", server_address() + root),
            "report: ready\nthe writer must wait\nlease: held\nleader: host-a:8080\nheld back\norder number 1\n");
  EXPECT_THAT(nodes("/locks/report"), IsEmpty());
  EXPECT_EQ(output_of("coroutine_locks", server_address() + root), "host-a finished\nstart number 1\n");
}

TEST(LockManual, QuotesTheExamples) {
  expect_quotes("docs/recipes.md", {"recipes/examples/blocking_locks.cpp", "recipes/examples/coroutine_locks.cpp"});
}

}  // namespace
}  // namespace rookery::test
