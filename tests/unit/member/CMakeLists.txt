rookery_test(member SOURCES bounds_test.cpp buffers_test.cpp fair_shares_test.cpp member_test.cpp slices_test.cpp pipeline_test.cpp LINKS rookery_test_host)
