#pragma once

// The commands that inspect a whole ensemble. docs/inspect.md describes them.

#include "cli/command.hpp"
#include "rookery/members.hpp"

namespace rookery::cli {

Command status_command();
Command sessions_command();
Command locks_command();
Command watches_command();
Command top_command();

void print_members(const Members& list, bool as_json);

}  // namespace rookery::cli
