#pragma once

#include <cstddef>
#include <vector>

#include "cli/drills/stage.hpp"

namespace rookery::drills {

/// Many connected clients, each with a session of its own, on one pair of threads.
class Crowd {
 public:
  /// Takes as many of `wanted` as this process and the server allow, with a caveat if that is fewer.
  Crowd(Stage& stage, std::size_t wanted);
  Crowd(const Crowd&) = delete;
  ~Crowd() { close(); }

  const std::vector<Client>& clients() const { return clients_; }
  Traffic traffic() const;

  /// Breaks, at one stroke, every connection that this process has to the server.
  void cut() const;
  /// Ends all the sessions together, and does not wait.
  void close() const;

 private:
  std::size_t fit_to_descriptors(std::size_t wanted);
  // These give false if the server turned some away.
  bool grow_to(std::size_t size, std::size_t at_once);
  bool admit(std::size_t count);

  Stage& stage_;
  Runtime runtime_;
  std::vector<Client> clients_;
};

}  // namespace rookery::drills
