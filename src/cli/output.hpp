#pragma once

// What commands print. Text from a server goes through here, so that it cannot steer a terminal or forge a line.

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"

namespace rookery::cli {

/// `text` with control characters, and bytes that are not UTF-8, spelt as \xNN. Those in `kept` stay.
std::string shown(std::string_view text, std::string_view kept = {});

/// `paragraph` in lines that fit a terminal.
std::string wrapped(std::string_view paragraph);

using Row = std::vector<std::string>;

/// Prints columns as wide as their cells, each of which is `shown`. The heading, if any, is the first row.
void print_table(const std::vector<Row>& rows);

/// The --json flag.
Option json_option(bool& json);

/// Prints serialised JSON as one line, and escapes the control characters that JSON lets stand.
void print_json(std::string_view json);

/// A line on stderr, after all that was printed so far. It is no failure if that cannot be written.
void remark(std::string_view text);
/// The same for an error, which is `shown`.
void complain(std::string_view message);

/// Throws Failure if anything printed so far could not be written.
void flush_output();

}  // namespace rookery::cli
