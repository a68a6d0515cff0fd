#pragma once

// The request that `rookery backup` uses. Its reply holds the server's internal records, so it is not in the public
// API.

#include <string>

#include "client/requests.hpp"
#include "wire/checkpoint.hpp"

namespace rookery::client {

struct CheckpointPage {
  wire::CheckpointPart part{};
  std::string records;
};

struct ReadCheckpoint {
  using Reply = CheckpointPage;

  std::uint64_t page = 0;
};

inline Request encode(const ReadCheckpoint& read, const Chroot& /*chroot*/) {
  return {.frame = request_frame(wire::OpCode::read_checkpoint, read.page), .needs = &Features::members};
}

inline void decode(wire::Reader& body, const Chroot& /*chroot*/, CheckpointPage& page) {
  body(page.part);
  page.records = body.rest();
}

}  // namespace rookery::client
