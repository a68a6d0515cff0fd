rookery_library(wire
  SOURCES extension.proto multi.cpp
  PUBLIC rookery::base)
