rookery_test(core SOURCES pipeline_test.cpp LINKS rookery_test_host)
