#pragma once

// Java's properties format, in which zoo.cfg is written.

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace rookery::config {

struct Property {
  std::string key;
  std::string value;
  std::string source = "command line";  ///< Or a file's name.
  std::size_t line = 0;                 ///< Where it starts in its file; 0 if it is from none.

  /// Such as "zoo.cfg:12".
  std::string place() const;
};

/// The properties in order, duplicates included, with keys and values trimmed. Bytes stay as they are, and a
/// \uXXXX escape becomes UTF-8. Throws Failure.
std::vector<Property> parse_properties(std::string_view text, const std::string& source);

/// Throws Failure if the file cannot be read or is longer than 1 MiB.
std::vector<Property> read_properties(const std::filesystem::path& file);

/// A file's contents without their byte order mark. Throws Failure if they are not text.
std::string_view as_text(std::string_view contents, const std::string& source);

/// It comes with text copied from a web page, and counts as a blank.
inline constexpr std::string_view no_break_space = "\xc2\xa0";

/// Without blanks and control characters at either end.
std::string_view trim(std::string_view text);

}  // namespace rookery::config
