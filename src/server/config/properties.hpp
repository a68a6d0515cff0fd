#pragma once

// A parser for Java's properties format, in which zoo.cfg is written.

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace rookery::config {

struct Property {
  std::string key;
  std::string value;
  std::string source = "command line";  ///< The name of the file, if the property is from one.
  std::size_t line = 0;                 ///< The line on which the property starts, or 0 if it is not from a file.

  /// Where the property was set, such as "zoo.cfg:12".
  std::string place() const;
};

/// Returns the properties in order, including duplicates, with keys and values trimmed. A \uXXXX escape becomes UTF-8,
/// and other bytes are not re-encoded. Throws Failure.
std::vector<Property> parse_properties(std::string_view text, const std::string& source);

/// Throws Failure if the file cannot be read or is longer than 1 MiB.
std::vector<Property> read_properties(const std::filesystem::path& file);

/// Returns a file's contents without a byte order mark. Throws Failure if they contain a zero byte, as UTF-16 does.
std::string_view as_text(std::string_view contents, const std::string& source);

/// U+00A0 often comes with text copied from a web page, so the parsers treat it as whitespace.
inline constexpr std::string_view no_break_space = "\xc2\xa0";

/// Returns `text` without whitespace and control characters at its start and end.
std::string_view trim(std::string_view text);

}  // namespace rookery::config
