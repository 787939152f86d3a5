cmake_minimum_required(VERSION 3.25)
project(tb VERSION 0.1.0 LANGUAGES C CXX)

option(TB_BUILD_TESTS "Build the test programs" ON)
option(TB_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/settings.cmake)
include(cmake/cuda.cmake)
include(cmake/mlir.cmake)
include(cmake/targets.cmake)

add_subdirectory(runtime)
add_subdirectory(compiler)
add_subdirectory(dsl)
add_subdirectory(tools)
if(TB_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()

include(cmake/precompiled.cmake)
