#pragma once

// Output helpers for the commands. All text from a server goes through these, so that it cannot send escape sequences
// to a terminal or forge a line.

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"

namespace rookery::cli {

/// Returns `text` with control characters and invalid UTF-8 escaped as \xNN. The characters in `kept` are not escaped.
std::string for_terminal(std::string_view text, std::string_view kept = {});

/// Breaks `paragraph` into lines of at most 100 characters, where spaces allow.
std::string wrapped(std::string_view paragraph);

using Row = std::vector<std::string>;

/// Prints rows in aligned columns, and escapes each cell for the terminal. A heading is simply the first row.
void print_table(const std::vector<Row>& rows);

/// The --json flag.
Option json_option(bool& json);

/// Prints serialised JSON as one line. Also escapes the control characters that JSON allows unescaped, such as DEL.
void print_json(std::string_view json);

/// Flushes stdout and then prints a line on stderr. A failure to write the line is ignored.
void print_note(std::string_view text);
/// Prints "rookery: MESSAGE" on stderr in the same way, escaped for the terminal.
void print_error(std::string_view message);

/// Throws Failure if anything printed so far could not be written.
void flush_output();

}  // namespace rookery::cli
