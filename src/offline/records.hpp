#pragma once

// Turns ZooKeeper's state into the records of a Rookery checkpoint.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/durable.hpp"
#include "offline/progress.hpp"
#include "offline/zookeeper_state.hpp"

namespace rookery::offline {

/// Receives the records of a checkpoint, ordered by table and then by id.
using VisitRecord = std::function<void(Table, std::uint64_t id, std::string_view value)>;

inline void ignore_record(Table /*table*/, std::uint64_t /*id*/, std::string_view /*value*/) {}

/// ZooKeeper does not store a session's password, but derives it from the session's id. This does the same.
std::string password_of(SessionId session);

/// Gives `visit` the records of a checkpoint that belongs to no ensemble yet.
/// `prepare_to_serve` must have been called.
void write_records(const ZooKeeperState& zookeeper, const VisitRecord& visit, const Progress& progress = no_progress);

}  // namespace rookery::offline
