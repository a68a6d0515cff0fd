#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/durable.hpp"
#include "offline/image.hpp"
#include "offline/progress.hpp"

namespace rookery::offline {

/// Takes the records of a checkpoint, by table and id.
using VisitRecord = std::function<void(Table, std::uint64_t id, std::string_view value)>;

inline void ignore_record(Table /*table*/, std::uint64_t /*id*/, std::string_view /*value*/) {}

/// The password that ZooKeeper gives a session, and does not store.
std::string password_of(SessionId session);

/// Does what ZooKeeper does between loading and serving: drops the ephemerals of sessions that are gone, and counts
/// the quotas' usage anew. Returns how many it dropped. Throws Failure if the image is no tree that a server can hold.
std::size_t settle(Image& image);

/// Turns a settled image into a checkpoint that belongs to no ensemble. Returns how many nodes it has.
std::size_t write_records(const Image& image, const VisitRecord& visit, const Progress& progress = no_progress);

}  // namespace rookery::offline
