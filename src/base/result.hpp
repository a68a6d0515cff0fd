#pragma once

#include <utility>

#include "base/check.hpp"
#include "rookery/error.hpp"

namespace rookery {

/// Either a value, or the error code that the client gets instead.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Error error) : error_(error) { ROOKERY_CHECK(error != Error::ok); }

  explicit operator bool() const { return error_ == Error::ok; }
  Error error() const { return error_; }

  T& operator*() {
    ROOKERY_CHECK(error_ == Error::ok);
    return value_;
  }
  T* operator->() { return &**this; }

 private:
  T value_{};
  Error error_ = Error::ok;
};

}  // namespace rookery
