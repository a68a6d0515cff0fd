#pragma once

// Reads and writes the uncompressed contents of ZooKeeper's snapshots, the files named snapshot.ZXID.

#include <functional>
#include <string_view>

#include "member/state/machine.hpp"
#include "offline/progress.hpp"
#include "offline/zookeeper_state.hpp"

namespace rookery::offline {

/// Throws Failure unless the bytes are a complete snapshot, and is safe on arbitrary bytes. The result's `last_zxid` is
/// the last transaction that the fuzzy snapshot may contain. It is 0 for releases before 3.6, which do not record that.
ZooKeeperState read_snapshot(std::string_view bytes, const Progress& progress = no_progress);

/// Passes the file to `write` in pieces of about 1 MiB.
void write_snapshot(const state::Machine& machine, const std::function<void(std::string_view)>& write,
                    const Progress& progress = no_progress);

}  // namespace rookery::offline
