rookery_test(member SOURCES bounds_test.cpp member_test.cpp pipeline_test.cpp LINKS rookery_test_host)
