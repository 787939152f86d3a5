if(NOT TARGET tb_cuda_headers)
  return()
endif()

find_package(Threads REQUIRED)

# tb_stand_in(TARGET NAME MAJOR FOLDERS...) builds the folders into libNAME.so.MAJOR.
function(tb_stand_in target name major)
  list(TRANSFORM ARGN APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(${target} SHARED ${sources})
  target_link_libraries(${target} PUBLIC tb_cuda_headers Threads::Threads)
  target_compile_options(${target} PRIVATE -O2 -fno-semantic-interposition)
  # Their state belongs to the process, so it must outlive a dlclose.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:-z,defs)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${major}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/stand-ins)
endfunction()

get_target_property(header_folders tb_cuda_headers INTERFACE_INCLUDE_DIRECTORIES)
find_file(cublas_header cublas_api.h PATHS ${header_folders} NO_DEFAULT_PATH NO_CACHE REQUIRED)
file(STRINGS ${cublas_header} cublas_major REGEX "^#define CUBLAS_VER_MAJOR ")
string(REGEX MATCH "[0-9]+" cublas_major "${cublas_major}")

# The driver holds the simulated device, on which the other three queue their work.
tb_stand_in(standin_cuda cuda 1 device launch driver)
tb_stand_in(standin_cudnn cudnn 9 cudnn)
tb_stand_in(standin_cublaslt cublasLt ${cublas_major} cublaslt)
tb_stand_in(standin_nccl nccl 2 nccl)
target_link_libraries(standin_cuda PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
foreach(library standin_cudnn standin_cublaslt standin_nccl)
  target_link_libraries(${library} PRIVATE standin_cuda)
endforeach()
tb_stand_in(standin_profiler nvtx_listener 1 nvtx)

tb_add_subdirectories()
