#include "member/replica/condition.hpp"

#include <fmt/core.h>

namespace rookery::replica {

std::string_view name_of(Readiness readiness) {
  switch (readiness) {
    case Readiness::ready:
      return "ready";
    case Readiness::awaiting_vote:
      return "awaiting its vote";
    case Readiness::no_quorum:
      return "no quorum";
    case Readiness::catching_up:
      return "catching up";
    case Readiness::stepped_aside:
      return "stepped aside";
    case Readiness::awaiting_members:
      return "awaiting the listed members";
    case Readiness::giving_way:
      return "giving way to another ensemble";
    case Readiness::unknown:
      break;
  }
  return "unknown";
}

std::string_view name_of(Ailment ailment) {
  switch (ailment) {
    case Ailment::log:
      return "log";
    case Ailment::checkpoint:
      return "checkpoint";
    case Ailment::behind:
      return "behind";
    case Ailment::none:
      break;
  }
  return "none";
}

std::string_view describe(Ailment ailment) {
  switch (ailment) {
    case Ailment::log:
      return "its log does not sync in time";
    case Ailment::checkpoint:
      return "its checkpoint does not complete in time";
    case Ailment::behind:
      return "its state has fallen behind the committed log";
    case Ailment::none:
      break;
  }
  return "it is sick";
}

std::string describe(const Condition& condition) {
  if (condition.ailment == Ailment::none) return std::string(name_of(condition.readiness));
  return fmt::format("{}; {}", name_of(condition.readiness), describe(condition.ailment));
}

}  // namespace rookery::replica
