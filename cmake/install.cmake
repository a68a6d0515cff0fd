# `cmake --install` has two components: `program`, and `development` for find_package(rookery).

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Sets `result` to the libraries named after it and all of ours that they link to.
function(rookery_linked result)
  set(found "")
  set(pending ${ARGN})
  while(pending)
    list(POP_FRONT pending library)
    string(REPLACE "::" "_" library ${library})
    if(NOT library IN_LIST found)
      list(APPEND found ${library})
      get_target_property(links ${library} LINK_LIBRARIES)
      list(FILTER links INCLUDE REGEX "^rookery::")
      list(APPEND pending ${links})
    endif()
  endwhile()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/rookery)

function(rookery_export part)
  install(TARGETS ${ARGN} EXPORT rookery-${part} COMPONENT development INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT rookery-${part} NAMESPACE rookery:: DESTINATION ${config_folder} COMPONENT development)
endfunction()

rookery_linked(client_libraries rookery::recipes rookery::proxy)
rookery_export(client ${client_libraries})
# So that they can go into a shared library. The option lets the compiler inline as it does for a program.
set_target_properties(${client_libraries} PROPERTIES POSITION_INDEPENDENT_CODE ON)
set_property(TARGET ${client_libraries} APPEND PROPERTY COMPILE_OPTIONS -fno-semantic-interposition)

if(TARGET rookery::testing)
  rookery_linked(server_libraries rookery::testing)
  list(REMOVE_ITEM server_libraries ${client_libraries})
  rookery_export(testing ${server_libraries})
endif()

write_basic_package_version_file(rookery-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/rookery-config.cmake cmake/libraries.cmake ${PROJECT_BINARY_DIR}/rookery-config-version.cmake
  DESTINATION ${config_folder} COMPONENT development)
install(DIRECTORY include/rookery recipes/include/rookery TYPE INCLUDE COMPONENT development)

# Installs what `rookery COMMAND` prints as `file`.
function(rookery_install_output command file)
  install(CODE "
    cmake_path(APPEND CMAKE_INSTALL_PREFIX [[${file}]] OUTPUT_VARIABLE file)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${file}\")
    message(STATUS \"Installing: \$ENV{DESTDIR}\${file}\")
    execute_process(COMMAND [[$<TARGET_FILE:rookery>]] ${command} OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
    file(WRITE \"\$ENV{DESTDIR}\${file}\" \"\${text}\")"
    COMPONENT program)
endfunction()

if(TARGET rookery)
  install(TARGETS rookery COMPONENT program)
  rookery_install_output("manual" ${CMAKE_INSTALL_MANDIR}/man1/rookery.1)
  rookery_install_output("completion bash" ${CMAKE_INSTALL_DATADIR}/bash-completion/completions/rookery)
  rookery_install_output("completion fish" ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d/rookery.fish)
  rookery_install_output("completion zsh" ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions/_rookery)
endif()
