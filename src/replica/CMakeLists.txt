rookery_library(replica
  SOURCES replica.proto driver.cpp driver_messages.cpp leases.cpp liveness.cpp log.cpp membership.cpp peers.cpp
    position.cpp proposer.cpp replica.cpp steward.cpp transfers.cpp
  PUBLIC rookery::state
  PRIVATE raft::static)
