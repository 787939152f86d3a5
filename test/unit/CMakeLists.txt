find_package(GTest CONFIG REQUIRED)

# tb_unit_test(NAME [SOURCES pattern] [LINK targets...] [FILTERS filters...]) builds the current
# folder's sources into one GoogleTest program, which ctest runs: once for each filter, if there are
# any, side by side.
function(tb_unit_test name)
  cmake_parse_arguments(ARG "" "SOURCES" "LINK;FILTERS" ${ARGN})
  if(NOT ARG_SOURCES)
    set(ARG_SOURCES *.cpp)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_SOURCES})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARG_LINK} GTest::gmock GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
  if(NOT ARG_FILTERS)
    add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  endif()
  foreach(filter IN LISTS ARG_FILTERS)
    add_test(NAME ${name}:${filter} COMMAND ${name} --gtest_brief=1 --gtest_filter=${filter})
  endforeach()
endfunction()

tb_add_subdirectories()
