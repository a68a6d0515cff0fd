#pragma once

// The answers about a whole ensemble in JSON. docs/inspect.md shows the shapes.

#include "json/values.hpp"
#include "rookery/inspect.hpp"

namespace rookery::json {

object value_of(const Members& list);
object value_of(const SessionList& list);
object value_of(const LockQueue& queue);
object value_of(const WatchList& list);
object value_of(const HotPaths& hot);

/// One item of a list, for those who print page after page.
object value_of(const SessionList::Session& session);
object value_of(const WatchList::Entry& watch);

}  // namespace rookery::json
