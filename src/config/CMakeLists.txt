rookery_library(config
  SOURCES jaas.cpp keys.cpp load.cpp member.cpp properties.cpp security.cpp values.cpp
  PUBLIC rookery::base)
