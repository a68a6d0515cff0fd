#pragma once

// Converts the replies about a whole ensemble (members, sessions, locks and watches) to JSON. docs/inspect.md shows the
// formats.

#include "json/values.hpp"
#include "rookery/inspect.hpp"

namespace rookery::json {

object value_of(const Members& list);
object value_of(const SessionList& list);
object value_of(const LockQueue& queue);
object value_of(const WatchList& list);
object value_of(const HotPaths& hot);

/// These convert one item of a list, for callers that print a long list page by page.
object value_of(const SessionList::Session& session);
object value_of(const WatchList::Entry& watch);

}  // namespace rookery::json
