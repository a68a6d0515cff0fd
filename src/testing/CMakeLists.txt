rookery_library(proxy
  SOURCES proxy.cpp
  PUBLIC rookery::client
  PRIVATE rookery::wire)

rookery_library(testing
  SOURCES server.cpp
  PUBLIC rookery::proxy
  PRIVATE rookery::config rookery::server)
