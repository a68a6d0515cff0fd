#pragma once

#include <memory>
#include <string_view>

#include "server/admin/member_view.hpp"

namespace rookery::admin {

/// Returns the answer to one of ZooKeeper's four-letter words, in the format that monitors parse. Returns null if
/// `word` is not one of them.
std::unique_ptr<member::WordAnswer> answer_word(const MemberView& view, std::string_view word);

}  // namespace rookery::admin
