#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include "rookery/error.hpp"
#include "rookery/types.hpp"

namespace rookery {

/// Numbers the sessions of one client, starting at 1. It lets you tell a result of an expired session from one of the
/// current session.
using Generation = std::uint64_t;

/// Thrown by `Outcome::value` and `Outcome::check` if the outcome is an error.
class Exception : public std::runtime_error {
 public:
  explicit Exception(Error error) : std::runtime_error(std::string(name_of(error))), error_(error) {}

  Error error() const { return error_; }

 private:
  Error error_;
};

/// The value of an operation that has none.
struct Done {};

/// The result of an operation: a value or an error. Errors such as `node_exists` are routine when clients race, so
/// nothing throws until you ask for the value.
template <class T>
struct Outcome {
  Error error = Error::ok;
  T payload{};                ///< Empty after an error, unless the operation says otherwise.
  Zxid zxid{};                ///< For a write, its own zxid. For a read, the last zxid that the server had applied.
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
