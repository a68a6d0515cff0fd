#pragma once

#include <stdexcept>

namespace rookery {

/// Something that the operator must put right. The message names the cause and, where there is one, the remedy.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void check_failed(const char* condition, const char* file, int line);

}  // namespace rookery

/// Stops the process on a bug of ours, in release builds too. Bad input gets an error instead.
#define ROOKERY_CHECK(condition)                                 \
  (__builtin_expect(static_cast<bool>(condition), true) ? void() \
                                                        : ::rookery::check_failed(#condition, __FILE__, __LINE__))
