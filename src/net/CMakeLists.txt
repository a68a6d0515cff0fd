rookery_library(net
  SOURCES hosts.cpp net.cpp threads.cpp
  PUBLIC rookery::base
  PRIVATE Boost::headers Threads::Threads)
