file(GLOB assets CONFIGURE_DEPENDS assets/*.html assets/*.css assets/*.js assets/*.svg)
set(table ${CMAKE_CURRENT_BINARY_DIR}/page_files.inc)
add_custom_command(
  OUTPUT ${table}
  COMMAND ${CMAKE_COMMAND} "-DASSETS=${assets}" -DTABLE=${table} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${assets} embed.cmake
  VERBATIM)
add_custom_target(rookery_page_files DEPENDS ${table})
add_dependencies(rookery_generated rookery_page_files)

rookery_library(page SOURCES page.cpp)
add_dependencies(rookery_page rookery_page_files)
target_include_directories(rookery_page SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
