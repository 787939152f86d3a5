find_package(Threads REQUIRED)

tb_library(tb_cpu_runtime LINK tb_device Threads::Threads ${CMAKE_DL_LIBS})
