#include "server/admin_token.hpp"

#include <fmt/format.h>
#include <openssl/rand.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/check.hpp"
#include "base/file.hpp"

namespace rookery::server {
namespace {

constexpr std::size_t least_token_bytes = 32;

std::string random_token() {
  std::array<unsigned char, 32> bytes{};
  ROOKERY_CHECK(RAND_bytes(bytes.data(), bytes.size()) == 1);
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

/// Writes a file that only its owner can read, through a temporary file and a rename. The folder is not synced: if a
/// power cut loses the file, the next start creates a new token.
void write_private_file(const std::filesystem::path& file, std::string_view text) {
  std::string draft = file.string() + ".XXXXXX";
  const int descriptor = ::mkstemp(draft.data());
  errno = descriptor < 0 ? errno : ENOSPC;  // A short write does not set errno, so assume a full disk.
  const bool written = descriptor >= 0 && ::write(descriptor, text.data(), text.size()) == std::ssize(text) &&
                       ::fsync(descriptor) == 0 && ::rename(draft.c_str(), file.c_str()) == 0;
  const int error = errno;
  if (descriptor >= 0) {
    ::close(descriptor);
    if (!written) ::unlink(draft.c_str());
  }
  if (!written) throw Failure(fmt::format("cannot write {}: {}", file.string(), std::strerror(error)));
}

}  // namespace

std::filesystem::path admin_token_file(const std::filesystem::path& data_dir) { return data_dir / "admin.token"; }

std::string ensure_admin_token(const std::filesystem::path& data_dir) {
  const std::filesystem::path file = admin_token_file(data_dir);
  if (std::error_code unknown; !exists(file, unknown)) write_private_file(file, random_token() + '\n');
  return read_admin_token(data_dir);
}

std::string read_admin_token(const std::filesystem::path& data_dir) {
  const std::filesystem::path file = admin_token_file(data_dir);
  std::string token;
  try {
    token = read_secret(file);
  } catch (const Failure& failure) {
    throw Failure(
        fmt::format("{}; a server makes this file in its dataDir, and only its user may read it", failure.what()));
  }
  if (token.size() < least_token_bytes) {
    throw Failure(fmt::format("{} holds fewer than {} characters; delete it, and the server's next start makes another",
                              file.string(), least_token_bytes));
  }
  return token;
}

}  // namespace rookery::server
