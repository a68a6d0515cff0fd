#include "simulation/steady_writer.hpp"

namespace rookery::test {

SteadyWriter::SteadyWriter(Ensemble& ensemble, Node& node, Millis timeout, Duration pace, std::size_t value_bytes)
    : timeline_(ensemble.timeline),
      member_(node.id()),
      pace_(pace),
      value_bytes_(value_bytes),
      library_(ensemble, timeout, &node) {}

void SteadyWriter::step() {
  const Instant now = timeline_.now();
  if (library_.node() == nullptr) next_write_ = now + pace_;
  if (awaits_answer_ || now < next_write_) return;

  // The oracle recognises a write by its bytes, so no two writes may have the same value.
  std::string value = fmt::format("{}.{}", library_.name(), ++values_made_);
  value.resize(std::max(value.size(), value_bytes_), 'v');
  awaits_answer_ = true;
  next_write_ = now + pace_;
  library_.submit(ShippedClient::encode(request::set_data("/", value)), [this](const client::Answer& answer) {
    awaits_answer_ = false;
    if (answer.error == Error::ok) ++writes;
  });
}

}  // namespace rookery::test
