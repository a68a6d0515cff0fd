#pragma once

#include <cstdint>

namespace rookery::member {

/// What a client's next request is waiting for.
enum class Wait : std::uint8_t {
  input,        ///< The request has not arrived whole.
  replies,      ///< The client's earlier requests must be answered first, or their replies sent.
  log,          ///< There are too many unapplied writes, from all clients together.
  buffers,      ///< The buffers that all clients share are short.
  transaction,  ///< A large transaction has paused, and the request could see a part of it.
  long_read,    ///< The reply has to be made in slices, and only one such reply is made at a time.
  job,          ///< A background job, such as a read from the disk. The client runs again whenever any job is done.
  turn,         ///< The request could run, but other clients get their turns first.
};

}  // namespace rookery::member
