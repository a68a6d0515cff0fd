rookery_library(config
  SOURCES control_groups.cpp http.cpp jaas.cpp keys.cpp load.cpp member.cpp memory.cpp private_tmp.cpp processors.cpp
          properties.cpp security.cpp spelling.cpp values.cpp
  PUBLIC rookery::member rookery::security)
