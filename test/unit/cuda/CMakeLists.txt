if(NOT TARGET tb_cuda_headers)
  return()
endif()

tb_unit_test(cuda_runtime_test LINK tb_cuda_runtime tb_cuda_headers)

add_executable(find-plans find_plans/main.cpp)
target_link_libraries(find-plans PRIVATE tb_cuda_runtime tb_cuda_headers)
set_target_properties(find-plans PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
