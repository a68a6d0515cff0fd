#pragma once

#include <string>
#include <string_view>

namespace rookery {

bool is_utf8(std::string_view bytes);

/// Returns `text` between double quotes, with quotes, backslashes and unprintable characters escaped. Use this for text
/// from a client. Never use fmt's own {:?} for such text, because Debian 12's fmt ends the process if the text is not
/// UTF-8.
std::string in_quotes(std::string_view text);

}  // namespace rookery
