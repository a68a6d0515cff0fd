rookery_test(replica
  SOURCES cluster.cpp driver_test.cpp faults_test.cpp health_test.cpp leases_test.cpp log_test.cpp safeguards_test.cpp
  LINKS rookery_test_host)
