#pragma once

// ZooKeeper's snapshot.* files, once uncompressed.

#include <functional>
#include <string_view>

#include "member/state/machine.hpp"
#include "offline/image.hpp"
#include "offline/progress.hpp"

namespace rookery::offline {

/// Takes any bytes, and throws Failure unless they are a whole snapshot. The image's `last_zxid` is the last that the
/// snapshot may show; 0 before release 3.6, which does not say.
Image read_snapshot(std::string_view bytes, const Progress& progress = no_progress);

/// Gives `write` the file piece by piece.
void write_snapshot(const state::Machine& machine, const std::function<void(std::string_view)>& write,
                    const Progress& progress = no_progress);

}  // namespace rookery::offline
