rookery_library(config
  SOURCES keys.cpp load.cpp member.cpp properties.cpp values.cpp
  PUBLIC rookery::base)
