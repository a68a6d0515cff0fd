#include "base/check.hpp"

#include <cstdlib>

#include "base/log.hpp"

namespace rookery {

void check_failed(const char* condition, const char* file, int line) {
  log::error("internal check failed at {}:{}: {}", file, line, condition);
  std::abort();
}

}  // namespace rookery
