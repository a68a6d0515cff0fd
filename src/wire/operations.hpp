#pragma once

// What the table in operations.def says about each operation, apart from its handler.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "wire/records.hpp"

namespace rookery::wire {

/// A behaviour version names the rules by which log entries are applied. Each version only adds to the one before it.
///
///   1  Release 0.1.0.
///   2  Release 0.2.0: a write on condition of its node's czxid. See member/state/legacy.hpp.
///   3  check_czxid, and a set_acl that a check_czxid guards.
///
/// A released version never changes, so the first new write after a release takes the next number. Each member
/// registers the highest version that it knows, and the lowest of those is the active version of the ensemble. A member
/// proposes nothing that needs more than the active version. A batch names the lowest version that can apply it, so a
/// member can go back to an older release until a newer feature has really been used.
using BehaviourVersion = std::uint32_t;

/// The top of operations.def explains each kind.
enum class Kind : std::uint8_t { unknown, read, write, command, ensemble, inquiry, control };

enum class Privilege : std::uint8_t {
  anyone,
  super_user,  ///< skipACL does not grant this privilege.
};

/// Where an operation may appear. A write can be a part of a multi, and a read a part of a multi_read.
enum class Use : std::uint8_t {
  alone,
  alone_or_in_multi,
  only_in_multi,
  /// ZooKeeper refuses the operation in a multi. Rookery allows one case: a check_czxid of the same node, followed by
  /// this operation and nothing else.
  alone_or_guarded,
};

struct Operation {
  OpCode op = OpCode::error;
  Kind kind = Kind::unknown;
  Privilege privilege = Privilege::anyone;
  /// The lowest behaviour version that can apply the operation.
  BehaviourVersion since = 1;

  Use use = Use::alone;
  /// The type in the header of the operation's result, when it succeeds as a part of a multi.
  OpCode result_type = op;
  /// The body starts with the path of the node that the operation is about.
  bool starts_with_path = false;
  /// The read can take long although its reply is small, so the bound on unsent replies does not slow its sender down.
  bool may_be_slow = false;
  /// The read's handler can pause, and is resumed in a later turn if the reply is long.
  bool is_sliced = false;
  /// The reply depends only on the node at the path, so it need not wait for a large transaction on other nodes.
  bool reads_one_node = false;
  /// Applying the write costs as much as if its body were longer by this many bytes.
  std::uint32_t extra_weight = 0;
  /// What the four-letter word `cons` shows as the last operation.
  std::string_view abbreviation = "NA";
  /// What the audit log calls the operation when it fails. If this is empty, a failure is not logged.
  std::string_view audit_name;
  /// The name under which `extensions_path` advertises the operation. It is empty for ZooKeeper's own operations.
  std::string_view extension;
};

namespace row {
inline constexpr Operation unknown;
#define ROOKERY_OPERATION(its_kind, name, opcode, its_privilege, ...) \
  inline constexpr Operation name{                                    \
      .op = OpCode::name, .kind = Kind::its_kind, .privilege = Privilege::its_privilege, __VA_ARGS__};
#include "wire/operations.def"
}  // namespace row

/// All rows, in the order of the table.
inline constexpr std::array operations{
#define ROOKERY_OPERATION(kind, name, ...) &row::name,
#include "wire/operations.def"  // NOLINT(readability-duplicate-include)
};

/// `op` may be any number that a client has sent. One that is not in the table has the kind `unknown`.
constexpr const Operation& describe(OpCode op) {
  switch (op) {
#define ROOKERY_OPERATION(kind, name, ...) \
  case OpCode::name:                       \
    return row::name;
#include "wire/operations.def"  // NOLINT(readability-duplicate-include)
    case OpCode::error:
      break;
  }
  return row::unknown;
}

/// Stops the process, because the dispatch of one kind was given an operation of another kind.
[[noreturn]] void wrong_kind(OpCode op);

/// The highest behaviour version that this release can apply.
inline constexpr BehaviourVersion latest_behaviour = std::ranges::max(operations, {}, &Operation::since)->since;

/// The path of the node that a request is about. It is empty if the request has no such path, or is malformed.
inline std::string_view path_of(OpCode op, std::string_view body) {
  return describe(op).starts_with_path ? Reader(body).read<std::string_view>() : std::string_view();
}

/// A get_data of this path tells a client which extensions it can use. No list of children shows the node.
inline constexpr std::string_view extensions_path = "/zookeeper/rookery";

/// The data of `extensions_path`: the names of the extensions that version `active` allows, separated by spaces.
std::string extension_names(BehaviourVersion active = latest_behaviour);

}  // namespace rookery::wire
