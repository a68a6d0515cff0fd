// Preloaded into a server, to make its disks slow, hung or broken and its wall clock wrong. It works on the C library's
// calls, so it acts alike on Rookery and on a JVM.
//
// $TEST_FAULTS is the server's folder. Its subfolders "data" and "log" are the two disks. Its file "faults" holds a
// `Faults`, which faults.py changes while the server runs.

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <string>
#include <thread>

namespace {

struct Disk {
  std::atomic<std::int64_t> sync_delay_ms;
  std::atomic<std::int64_t> write_delay_ms;
  std::atomic<std::int64_t> error;

  bool is_well() const { return sync_delay_ms == 0 && write_delay_ms == 0 && error == 0; }
};

struct Faults {
  std::atomic<std::int64_t> clock_offset_seconds;
  Disk data;
  Disk log;
};

const Faults* map_faults(const char* folder) {
  if (folder == nullptr) return nullptr;
  const int file = open((std::string(folder) + "/faults").c_str(), O_RDONLY | O_CLOEXEC);
  void* mapped = mmap(nullptr, sizeof(Faults), PROT_READ, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) std::abort();
  close(file);
  return static_cast<const Faults*>(mapped);
}

// Other libraries can call the functions below before these variables are initialized. They are null until then.
const char* const folder = secure_getenv("TEST_FAULTS");
const Faults* const faults = map_faults(folder);
const auto real_clock_gettime = reinterpret_cast<int (*)(clockid_t, timespec*)>(dlsym(RTLD_NEXT, "clock_gettime"));

const Disk* disk_of(int file) {
  if (faults == nullptr || (faults->data.is_well() && faults->log.is_well())) return nullptr;
  std::error_code ignored;
  const std::string path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file), ignored);
  if (path.starts_with(std::string(folder) + "/data")) return &faults->data;
  if (path.starts_with(std::string(folder) + "/log")) return &faults->log;
  return nullptr;
}

/// Makes a system call on a file, after the delay of the file's disk, unless that disk is broken.
long on_disk(std::atomic<std::int64_t> Disk::* delay_ms, long call, int file, auto... arguments) {
  using namespace std::chrono;
  if (const Disk* disk = disk_of(file)) {
    // The delay is read again and again, so that a call which hangs goes on when the disk recovers.
    const auto start = steady_clock::now();
    while (steady_clock::now() - start < milliseconds(disk->*delay_ms)) std::this_thread::sleep_for(5ms);
    if (const std::int64_t error = disk->error; error != 0) {
      errno = static_cast<int>(error);
      return -1;
    }
  }
  return syscall(call, file, arguments...);
}

std::int64_t clock_offset() { return faults != nullptr ? faults->clock_offset_seconds.load() : 0; }

/// The kernel keeps the true time, so a deadline on the wall clock must be moved back to it. A condition variable does
/// not tell which clock it uses, but only the wall clock has counted as far as a billion seconds.
timespec true_deadline(timespec deadline) {
  if (deadline.tv_sec > 1'000'000'000) deadline.tv_sec -= clock_offset();
  return deadline;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's parameter names are reserved.
extern "C" {

int fsync(int file) { return static_cast<int>(on_disk(&Disk::sync_delay_ms, SYS_fsync, file)); }

int fdatasync(int file) { return static_cast<int>(on_disk(&Disk::sync_delay_ms, SYS_fdatasync, file)); }

ssize_t write(int file, const void* bytes, size_t size) {
  return on_disk(&Disk::write_delay_ms, SYS_write, file, bytes, size);
}

ssize_t writev(int file, const iovec* parts, int count) {
  return on_disk(&Disk::write_delay_ms, SYS_writev, file, parts, count);
}

ssize_t pwrite(int file, const void* bytes, size_t size, off_t offset) {
  return on_disk(&Disk::write_delay_ms, SYS_pwrite64, file, bytes, size, offset);
}

ssize_t pwrite64(int file, const void* bytes, size_t size, off64_t offset) { return pwrite(file, bytes, size, offset); }

int clock_gettime(clockid_t clock, timespec* now) noexcept {
  if (real_clock_gettime == nullptr) return static_cast<int>(syscall(SYS_clock_gettime, clock, now));
  const int result = real_clock_gettime(clock, now);
  if (result == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) now->tv_sec += clock_offset();
  return result;
}

int gettimeofday(timeval* now, void* /*zone*/) noexcept {
  timespec exact{};
  const int result = clock_gettime(CLOCK_REALTIME, &exact);
  *now = {exact.tv_sec, exact.tv_nsec / 1000};
  return result;
}

time_t time(time_t* copy) noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  if (copy != nullptr) *copy = now.tv_sec;
  return now.tv_sec;
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* deadline) {
  static const auto real = reinterpret_cast<int (*)(pthread_cond_t*, pthread_mutex_t*, const timespec*)>(
      dlsym(RTLD_NEXT, "pthread_cond_timedwait"));
  const timespec moved = true_deadline(*deadline);
  return real(condition, mutex, &moved);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
