set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX GLOBAL)
find_package(Threads REQUIRED)

tb_library(tb_comm LINK tb_device MPI::MPI_CXX Threads::Threads)
