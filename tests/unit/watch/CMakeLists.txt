rookery_test(watch
  SOURCES catch_up_test.cpp catch_up_work_test.cpp event_feeder_test.cpp history_test.cpp hot_paths_test.cpp model.cpp output_test.cpp
          slices_test.cpp stream_model_test.cpp stream_test.cpp table_test.cpp
  LINKS rookery_test_host)
