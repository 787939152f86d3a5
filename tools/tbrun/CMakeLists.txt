find_package(CLI11 REQUIRED)

add_executable(tbrun command_line.cpp launch_record.cpp main.cpp)
target_link_libraries(tbrun PRIVATE tb_train CLI11::CLI11)
# MPI names a library of C++ bindings, which newer MPIs lack and tbrun does not use.
target_link_options(tbrun PRIVATE LINKER:--as-needed)
target_compile_definitions(tbrun PRIVATE TB_VERSION="${PROJECT_VERSION}")
