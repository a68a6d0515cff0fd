#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/admin/subject.hpp"

namespace rookery::admin {

/// The answer to one of ZooKeeper's four-letter words, in the shape that monitors parse; nothing for any other text.
std::optional<std::string> answer_word(const Subject& subject, std::string_view word);

}  // namespace rookery::admin
