rookery_test(state SOURCES behaviour_test.cpp machine_test.cpp LINKS rookery_test_host)
