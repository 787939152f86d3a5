find_package(Threads REQUIRED)

add_executable(fma-peak main.cpp)
# Whatever the build type, the sums have to stay in registers and the products be fused.
target_compile_options(fma-peak PRIVATE -O2 -ffp-contract=fast)
target_link_libraries(fma-peak PRIVATE Threads::Threads)
