rookery_library(proxy
  SOURCES proxy.cpp
  PUBLIC rookery::client
  PRIVATE rookery::wire)
