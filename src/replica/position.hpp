#pragma once

#include <string>
#include <string_view>

#include "base/durable.hpp"

namespace rookery::replica {

/// A place in the log, with the membership in force there.
struct Position {
  LogIndex index = 0;
  Term term = 0;
  LogIndex membership_index = 0;
  std::string membership;

  static Position decode(std::string_view record);
  void write_to(RecordSet& records) const;
};

}  // namespace rookery::replica
