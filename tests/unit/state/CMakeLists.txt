rookery_test(state SOURCES machine_test.cpp LINKS rookery_test_host)
