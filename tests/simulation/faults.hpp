#pragma once

#include <deque>

#include "simulation/client.hpp"

namespace rookery::test {

/// Injects random faults, and random actions of an operator. Each seed uses only some kinds of fault, so that the
/// common kinds do not hide what a rare combination would show.
class Faults {
 public:
  Faults(Ensemble& ensemble, std::deque<Client>& clients);

  /// Injects one fault. Most faults end by themselves after a while.
  void inject();
  /// Ends every fault, and starts every member. Wiped disks and changes of the roster stay.
  void heal();
  /// Starts a member with the zoo.cfg that a careful operator would have given it.
  void boot(Node& node);

  std::size_t wipes = 0;

 private:
  using Fault = void (Faults::*)();

  void crash();
  void cut_power();
  void wipe();
  void pause();
  void throttle();
  void stall_disk();
  void slow_disk();
  void set_wall_clock();
  void partition();
  void close_link();
  void change_link_quality();
  void hand_over_lead();
  void change_roster();
  void lose_client();
  void mute_client();

  /// A random member, and the leader more often than any other.
  Node& victim();
  Client& any_client() { return clients_[dice_.below(clients_.size())]; }
  Duration a_while();
  /// Runs `undo` after a while, unless `heal` comes first.
  void later(Timeline::Action undo);
  std::vector<replica::Membership> possible_memberships();
  std::size_t lost_disks(const replica::Membership& membership);

  Ensemble& ensemble_;
  std::deque<Client>& clients_;
  Dice dice_;
  std::vector<Fault> kinds_;
  bool is_healed_ = false;
  std::size_t open_changes_ = 0;  ///< Changes of the roster that have no reply, and so may yet take effect.
};

}  // namespace rookery::test
