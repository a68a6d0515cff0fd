#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include "rookery/error.hpp"
#include "rookery/types.hpp"

namespace rookery {

/// Counts one client's sessions from 1, so that what an old session said can be told from what the current one says.
using Generation = std::uint64_t;

/// Thrown by `Outcome::value` in place of a value.
class Exception : public std::runtime_error {
 public:
  explicit Exception(Error error) : std::runtime_error(std::string(name_of(error))), error_(error) {}

  Error error() const { return error_; }

 private:
  Error error_;
};

/// The value of an operation that has none.
struct Done {};

/// How something ended: with a value, or with an error. Losing a race is routine, so nothing throws until `value`.
template <class T>
struct Outcome {
  Error error = Error::ok;
  T payload{};                ///< Empty after an error, unless the operation says otherwise.
  Zxid zxid{};                ///< Of a reply: the write's own zxid, or the last that the server had applied.
  Generation generation = 0;  ///< The session in which it happened.

  explicit operator bool() const { return error == Error::ok; }

  /// These throw Exception if there is an error.
  T& value() & { return check(), payload; }
  const T& value() const& { return check(), payload; }
  T value() && { return check(), std::move(payload); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }
  void check() const {
    if (error != Error::ok) throw Exception(error);
  }
};

}  // namespace rookery
