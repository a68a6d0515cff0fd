#include "wire/multi.hpp"

namespace rookery::wire {

Error failure_of_multi(std::string_view results) {
  Reader reader(results);
  for (;;) {
    const auto header = reader.read<MultiHeader>();
    if (!reader.ok() || header.done || header.op != OpCode::error) return Error::ok;
    const auto error = reader.read<Error>();
    if (error != Error::ok) return error;
  }
}

}  // namespace rookery::wire
