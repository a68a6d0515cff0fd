#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/log.hpp"
#include "cli/drills/drills.hpp"

namespace rookery::drills {

std::string_view name_of(Verdict verdict) {
  return verdict == Verdict::passed ? "passed" : verdict == Verdict::skipped ? "skipped" : "failed";
}

std::string as_text(const Report& report) {
  std::string text = fmt::format("{}: {}\n", report.drill, report.claim);
  for (const auto& [at, what] : report.timeline) {
    text += fmt::format("{:8.3f}  {}\n", std::chrono::duration<double>(at).count(), printable(what));
  }
  const std::string_view verdict = report.verdict == Verdict::failed ? "FAILED" : name_of(report.verdict);
  text += fmt::format("{:>8}  {}\n", verdict, printable(report.reason));
  for (const std::string& caveat : report.caveats) text += fmt::format("{:>8}  {}\n", "but", printable(caveat));
  return text;
}

std::string as_json(const Report& report) {
  namespace json = boost::json;
  json::array timeline;
  for (const auto& [at, what] : report.timeline) timeline.push_back({{"ms", at.count()}, {"text", what}});
  return serialize(json::object{
      {"drill", report.drill},
      {"verdict", name_of(report.verdict)},
      {"reason", report.reason},
      {"caveats", json::array(report.caveats.begin(), report.caveats.end())},
      {"figures", json::object(report.figures.begin(), report.figures.end())},
      {"timeline", std::move(timeline)},
  });
}

}  // namespace rookery::drills
