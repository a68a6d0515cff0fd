rookery_library(wire
  SOURCES extension.proto inspect.proto multi.cpp
  PUBLIC rookery::base)
