#include <fmt/core.h>

#include "cli/bench/bench.hpp"

namespace rookery::bench {
namespace {

constexpr std::string_view columns = "{:<13} {:>18} {:>12} {:>10} {:>10} {:>10}";

double rate_of(const Report& report) { return static_cast<double>(report.count) / report.elapsed.count(); }

std::string in_ms(std::chrono::nanoseconds time) {
  return fmt::format("{:.3f}", std::chrono::duration<double, std::milli>(time).count());
}

}  // namespace

std::string table_heading() {
  return fmt::format(columns, "workload", "load", "per second", "p50 ms", "p99 ms", "p99.9 ms");
}

std::string table_row(const Report& report) {
  const Plan& plan = report.plan;
  const std::string load = plan.watchers > 0 ? fmt::format("{} watchers", plan.watchers)
                                             : fmt::format("{}x{}", plan.connections, plan.depth);
  return fmt::format(columns, plan.workload, load, fmt::format("{:.0f}", rate_of(report)), in_ms(report.p50),
                     in_ms(report.p99), in_ms(report.p999));
}

std::string json_line(const Report& report) {
  const Plan& plan = report.plan;
  // The only string is the name of a workload, which needs no escapes.
  return fmt::format(R"({{"workload":"{}","connections":{},"depth":{},"watchers":{},"nodes":{},"value_bytes":{},)"
                     R"("seconds":{:.6f},"count":{},"rate":{:.1f},"p50_ms":{},"p99_ms":{},"p999_ms":{}}})",
                     plan.workload, plan.connections, plan.depth, plan.watchers, plan.nodes, plan.value_bytes,
                     report.elapsed.count(), report.count, rate_of(report), in_ms(report.p50), in_ms(report.p99),
                     in_ms(report.p999));
}

}  // namespace rookery::bench
