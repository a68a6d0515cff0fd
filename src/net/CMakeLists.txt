rookery_library(net
  SOURCES hosts.cpp net.cpp
  PUBLIC rookery::base
  PRIVATE Boost::headers Threads::Threads)
