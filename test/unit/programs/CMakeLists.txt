# All but the tests themselves is a library, which test/gpu_programs uses too.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")
add_library(tb_test_programs STATIC ${sources})
target_link_libraries(tb_test_programs PUBLIC tb_reference tb_compiler tb_cpu_runtime GTest::gtest)
set_source_files_properties(written_program.cpp PROPERTIES COMPILE_DEFINITIONS
                            TB_CASES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/cases")

tb_unit_test(programs_test SOURCES *_test.cpp LINK tb_test_programs FILTERS -*Gpu* *Gpu*)

if(TARGET tb_cuda_headers)
  target_sources(programs_test PRIVATE gpu/with_stand_ins.cpp)
  # The runtime asks for the libraries by name, and finds these already loaded.
  target_link_options(programs_test PRIVATE LINKER:--no-as-needed)
  target_link_libraries(programs_test PRIVATE tb_cuda_runtime tb_host_kernels standin_cuda
                        standin_cudnn standin_cublaslt)
else()
  target_sources(programs_test PRIVATE gpu/without_stand_ins.cpp)
endif()
