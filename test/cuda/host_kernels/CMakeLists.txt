tb_library(tb_host_kernels LINK tb_codegen_llvm)

add_executable(host-kernels tool/main.cpp)
target_link_libraries(host-kernels PRIVATE tb_host_kernels)
set_target_properties(host-kernels PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
