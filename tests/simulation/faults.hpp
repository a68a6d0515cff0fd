#pragma once

#include <deque>

#include "simulation/client.hpp"

namespace rookery::test {

/// Does the ensemble random harm, and what an operator might. A run draws from only some of the kinds, so that the
/// common ones do not hide what a rare mix would show.
class Faults {
 public:
  Faults(Ensemble& ensemble, std::deque<Client>& clients);

  void strike();
  /// Undoes all that can be undone.
  void heal();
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
  void change_weather();
  void hand_over_lead();
  void change_roster();
  void lose_client();
  void mute_client();

  /// Often the leader.
  Node& victim();
  Node& any_node() { return ensemble_[1 + dice_.below(ensemble_.nodes.size())]; }
  Client& any_client() { return clients_[dice_.below(clients_.size())]; }
  Duration a_while();
  void later(Timeline::Action undo);
  std::vector<replica::Membership> possible_memberships();
  std::size_t lost_disks(const replica::Membership& membership);

  Ensemble& ensemble_;
  std::deque<Client>& clients_;
  Dice dice_;
  std::vector<Fault> kinds_;
  bool is_healed_ = false;
  std::size_t open_changes_ = 0;  ///< Of the roster: asked for and not answered, so they may yet take effect.
};

}  // namespace rookery::test
