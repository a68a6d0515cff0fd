rookery_test(state SOURCES acl_test.cpp behaviour_test.cpp machine_test.cpp LINKS rookery_test_host)
