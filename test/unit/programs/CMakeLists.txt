tb_unit_test(programs_test LINK tb_reference tb_compiler tb_cpu_runtime)
target_compile_definitions(programs_test PRIVATE TB_CASES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/cases")
