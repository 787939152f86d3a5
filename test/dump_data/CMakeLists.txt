add_executable(dump_data main.cpp)
target_link_libraries(dump_data PRIVATE tb_data)
set_target_properties(dump_data PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
