rookery_test(core SOURCES member_test.cpp pipeline_test.cpp LINKS rookery_test_host)
