rookery_library(replica
  SOURCES replica.proto condition.cpp driver.cpp driver_messages.cpp founding.cpp health.cpp lag.cpp leases.cpp
    log.cpp membership.cpp membership_reconciler.cpp peers.cpp position.cpp proposer.cpp replica.cpp
    session_tracker.cpp transfers.cpp
  PUBLIC rookery::state
  PRIVATE absl::inlined_vector raft::static)
