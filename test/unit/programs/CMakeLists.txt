tb_unit_test(programs_test LINK tb_reference tb_compiler tb_cpu_runtime FILTERS -*Gpu* *Gpu*)
target_compile_definitions(programs_test PRIVATE TB_CASES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/cases")

if(TARGET tb_cuda_headers)
  target_sources(programs_test PRIVATE gpu/with_stand_ins.cpp)
  # The runtime asks for the libraries by name, and finds these already loaded.
  target_link_options(programs_test PRIVATE LINKER:--no-as-needed)
  target_link_libraries(programs_test PRIVATE tb_cuda_runtime tb_host_kernels standin_cuda
                        standin_cudnn standin_cublaslt)
else()
  target_sources(programs_test PRIVATE gpu/without_stand_ins.cpp)
endif()
