rookery_test(power_cut SOURCES power_cut_test.cpp LINKS rookery::server rookery::wire rookery_test_disk)
rookery_test(links SOURCES links_test.cpp peers.cpp security_test.cpp LINKS rookery::server Boost::headers)
