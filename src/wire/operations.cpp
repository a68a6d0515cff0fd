#include "wire/operations.hpp"

#include "base/check.hpp"

namespace rookery::wire {

static_assert(std::ranges::all_of(operations,
                                  [](const Operation* operation) {
                                    return operation->use == Use::alone || operation->privilege == Privilege::anyone;
                                  }),
              "the server checks the privilege of a request, and not those of the parts of a multi");

void wrong_kind(OpCode op) {
  const std::string condition = "opcode " + std::to_string(static_cast<std::int32_t>(op)) + " has the expected kind";
  check_failed(condition.c_str(), __FILE__, __LINE__);
}

std::string extension_names(BehaviourVersion active) {
  std::string names;
  std::string_view previous;
  for (const Operation* operation : operations) {
    if (operation->extension.empty() || operation->extension == previous || operation->since > active) continue;
    if (!names.empty()) names += ' ';
    names += operation->extension;
    previous = operation->extension;
  }
  return names;
}

}  // namespace rookery::wire
