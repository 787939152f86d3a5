# Stands for the code that tbc generates.
add_library(tb_sample_kernels MODULE kernels/sample_kernels.cpp)

tb_unit_test(runtime_test LINK tb_train)
add_dependencies(runtime_test tb_sample_kernels)
set_property(SOURCE cpu_device_test.cpp PROPERTY COMPILE_DEFINITIONS
             TB_SAMPLE_KERNELS="$<TARGET_FILE:tb_sample_kernels>")
