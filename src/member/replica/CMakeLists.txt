rookery_library(replica
  SOURCES replica.proto condition.cpp driver.cpp driver_messages.cpp founding.cpp health.cpp lag.cpp leases.cpp
    liveness.cpp log.cpp membership.cpp peers.cpp position.cpp proposer.cpp replica.cpp steward.cpp transfers.cpp
  PUBLIC rookery::state
  PRIVATE absl::inlined_vector raft::static)
