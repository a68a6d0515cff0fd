# Gives NAME_test its two examples, and runs it against ZooKeeper too.
function(complete_recipe_suite name)
  foreach(example IN ITEMS blocking_${name} coroutine_${name})
    add_executable(example_${example} ${PROJECT_SOURCE_DIR}/recipes/examples/${example}.cpp)
    target_link_libraries(example_${example} PRIVATE rookery::recipes)
    target_compile_options(example_${example} PRIVATE -O0)
    add_dependencies(${name}_test example_${example})
  endforeach()

  # All in one process, so that ZooKeeper starts once.
  add_test(NAME ${name}.against_zookeeper COMMAND ${name}_test)
  set_tests_properties(${name}.against_zookeeper PROPERTIES
    LABELS ${name} TIMEOUT 600 ENVIRONMENT ROOKERY_TEST_ZOOKEEPER=${PROJECT_SOURCE_DIR}/tools/zookeeper/server)
endfunction()
