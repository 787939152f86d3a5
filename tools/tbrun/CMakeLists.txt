find_package(CLI11 REQUIRED)

add_executable(tbrun command_line.cpp main.cpp)
target_link_libraries(tbrun PRIVATE tb_train CLI11::CLI11)
target_compile_definitions(tbrun PRIVATE TB_VERSION="${PROJECT_VERSION}")
