find_package(GTest CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(stand_ins_test ${sources})
target_link_libraries(stand_ins_test PRIVATE standin_cuda standin_cudnn standin_cublaslt standin_nccl
                      tb_host_kernels nlohmann_json::nlohmann_json GTest::gtest_main)
set_target_properties(stand_ins_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
find_program(TB_TEST_PTXAS ptxas HINTS ${header_folders} PATH_SUFFIXES ../bin)
target_compile_definitions(stand_ins_test PRIVATE TB_PTXAS="${TB_TEST_PTXAS}")
add_test(NAME stand_ins_test COMMAND stand_ins_test --gtest_brief=1)
