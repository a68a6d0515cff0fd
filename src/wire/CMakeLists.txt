rookery_library(wire
  SOURCES extension.proto inspect.proto multi.cpp operations.cpp
  PUBLIC rookery::base)
