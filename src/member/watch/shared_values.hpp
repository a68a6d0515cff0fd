#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <memory>
#include <string_view>

#include "member/state/value.hpp"
#include "member/watch/address_use.hpp"

namespace rookery::watch {

class SharedValues;

/// A large value that unsent replies or events refer to. It keeps the bytes alive even if their node changes.
class SharedValue {
 public:
  SharedValue(SharedValues& all, state::Value value, std::shared_ptr<AddressUse> payer);
  SharedValue(const SharedValue&) = delete;
  SharedValue& operator=(const SharedValue&) = delete;
  ~SharedValue();

  std::string_view bytes() const { return value_.bytes().value_or(""); }

 private:
  SharedValues& all_;
  state::Value value_;
  std::shared_ptr<AddressUse> payer_;  ///< The address that was the first to ask for the value.
};

/// All the values that outputs refer to. Each counts once against maxBufferBytes, however many clients wait for it.
class SharedValues {
 public:
  /// `value` must be large enough to be shared.
  std::shared_ptr<const SharedValue> share(const state::Value& value, const std::shared_ptr<AddressUse>& payer);
  bool has(const state::Value& value) const { return by_address_.contains(value.address()); }
  std::size_t bytes() const { return bytes_; }

 private:
  friend class SharedValue;

  absl::flat_hash_map<const void*, std::weak_ptr<const SharedValue>> by_address_;
  std::size_t bytes_ = 0;
};

}  // namespace rookery::watch
