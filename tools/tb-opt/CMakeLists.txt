add_executable(tb-opt main.cpp)
target_link_libraries(tb-opt PRIVATE tb_transforms)
