#include "base/utf8.hpp"

#include <fmt/format.h>

#include <boost/nowide/utf/utf.hpp>

namespace rookery {

bool is_utf8(std::string_view bytes) {
  namespace utf = boost::nowide::utf;
  for (const auto* next = bytes.begin(); next != bytes.end();) {
    if (!utf::is_valid_codepoint(utf::utf_traits<char>::decode(next, bytes.end()))) return false;
  }
  return true;
}

std::string in_quotes(std::string_view text) {
  if (is_utf8(text)) return fmt::format("{:?}", text);
  std::string quoted = "\"";
  for (const char character : text) {
    const bool is_plain = character >= ' ' && character <= '~' && character != '"' && character != '\\';
    quoted += is_plain ? std::string(1, character) : fmt::format("\\x{:02x}", static_cast<unsigned char>(character));
  }
  return quoted + '"';
}

}  // namespace rookery
