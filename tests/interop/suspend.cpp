// Preloaded into a program that a test stops with SIGSTOP, to make that look like a suspension of the machine. The
// monotonic clock leaves out as many seconds as the file $TEST_SUSPENDED has bytes.

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's parameter names are reserved.
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  const char* file = secure_getenv("TEST_SUSPENDED");
  struct stat status{};
  if (clock == CLOCK_MONOTONIC && file != nullptr && stat(file, &status) == 0) time->tv_sec -= status.st_size;
  return result;
}
