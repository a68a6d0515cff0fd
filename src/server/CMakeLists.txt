rookery_library(server
  SOURCES listener.cpp server.cpp
  PUBLIC rookery::base
  PRIVATE rookery::admin rookery::core rookery::store Boost::headers OpenSSL::Crypto Threads::Threads)
