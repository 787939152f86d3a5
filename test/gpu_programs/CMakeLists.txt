# Empty without the toolkit, so that tools/dev can always ask for it.
add_custom_target(gpu-programs)
if(NOT TARGET tb_cuda_headers)
  return()
endif()

find_package(CLI11 REQUIRED)

add_executable(export-programs export.cpp selection.cpp)
target_link_libraries(export-programs PRIVATE tb_test_programs tb_support CLI11::CLI11)

add_executable(run-programs run.cpp)
target_link_libraries(run-programs PRIVATE tb_cuda_runtime tb_support)

add_dependencies(gpu-programs export-programs run-programs)
set_target_properties(export-programs run-programs
                      PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
