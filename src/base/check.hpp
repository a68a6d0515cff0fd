#pragma once

#include <stdexcept>

namespace rookery {

/// An error that the operator must fix, such as a bad setting. The message names the cause, and the remedy if there is
/// one.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void check_failed(const char* condition, const char* file, int line);

}  // namespace rookery

/// Aborts the process if an invariant is broken, in release builds too. Use it only for our own bugs: bad input must
/// get an error. The condition is always evaluated.
#define ROOKERY_CHECK(condition)                                 \
  (__builtin_expect(static_cast<bool>(condition), true) ? void() \
                                                        : ::rookery::check_failed(#condition, __FILE__, __LINE__))
