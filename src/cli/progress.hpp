#pragma once

// What long jobs show while they run, and leave when they are interrupted.

#include <string>

#include "offline/files.hpp"
#include "offline/progress.hpp"

namespace rookery::cli {

/// Keeps one line up to date on standard error, if that is a terminal. The line goes with the last copy.
offline::Progress progress_line();

/// Prints a line on standard output, in the place of that one.
void say(const std::string& line);

/// Has SIGINT, SIGTERM and SIGHUP remove the file's draft before they end the process.
void discard_on_signal(const offline::NewFile& file);

}  // namespace rookery::cli
