rookery_library(net
  SOURCES hosts.cpp net.cpp poller.cpp threads.cpp
  PUBLIC rookery::base Boost::headers
  PRIVATE Threads::Threads)
