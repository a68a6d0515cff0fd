#pragma once

// For long-running commands: a progress line, and the removal of an unfinished file after a signal.

#include <string>

#include "offline/files.hpp"
#include "offline/progress.hpp"

namespace rookery::cli {

/// Returns a function that updates a progress line on stderr, if stderr is a terminal. The line is erased when the last
/// copy of the function is destroyed.
offline::Progress progress_line();

/// Erases the progress line, and prints `line` on stdout.
void print_line(const std::string& line);

/// Makes SIGINT, SIGTERM and SIGHUP delete the unfinished temporary file of `file` before they end the process.
void discard_on_signal(const offline::NewFile& file);

}  // namespace rookery::cli
