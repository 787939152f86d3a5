tb_unit_test(reference_test LINK tb_reference tb_transforms)
target_compile_definitions(reference_test PRIVATE TB_CASES_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
