#include "member/watch/shared_values.hpp"

#include <utility>

namespace rookery::watch {

SharedValue::SharedValue(SharedValues& all, state::Value value, std::shared_ptr<AddressUse> payer)
    : all_(all), value_(std::move(value)), payer_(std::move(payer)) {
  all_.bytes_ += value_.size();
  payer_->buffer_bytes += value_.size();
  payer_->large_buffer_bytes += value_.size();
}

SharedValue::~SharedValue() {
  all_.by_address_.erase(value_.address());
  all_.bytes_ -= value_.size();
  payer_->buffer_bytes -= value_.size();
  payer_->large_buffer_bytes -= value_.size();
}

std::shared_ptr<const SharedValue> SharedValues::share(const state::Value& value,
                                                       const std::shared_ptr<AddressUse>& payer) {
  std::weak_ptr<const SharedValue>& known = by_address_[value.address()];
  std::shared_ptr<const SharedValue> shared = known.lock();
  if (!shared) known = shared = std::make_shared<const SharedValue>(*this, value.share(), payer);
  return shared;
}

}  // namespace rookery::watch
