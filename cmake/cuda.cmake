# Finds the headers of the CUDA driver, cuDNN, cuBLASLt and NCCL, and offers them as the target
# `tb_cuda_headers`. Nothing links to NVIDIA's libraries: tbrun loads them when it needs them.
# Without the headers that target does not exist, and tbrun is built for CPUs alone.

option(TB_CUDA "Build tbrun's CUDA support, if the toolkit is there" ON)

function(tb_find_cuda_headers)
  # As for tbc, CUDA_HOME is the only place to look once it is set.
  if(DEFINED ENV{CUDA_HOME})
    set(where PATHS $ENV{CUDA_HOME} NO_DEFAULT_PATH)
  else()
    find_program(ptxas ptxas NO_CACHE)
    file(REAL_PATH ${ptxas}/../.. toolkit)
    set(where HINTS ${toolkit} /usr/local/cuda)
  endif()
  set(suffixes PATH_SUFFIXES include targets/x86_64-linux/include)

  foreach(header cuda.h cublasLt.h cudnn_graph.h nccl.h)
    unset(folder)
    find_path(folder ${header} ${where} ${suffixes} NO_CACHE)
    # Packages of cuDNN and NCCL often put their headers outside the toolkit.
    set(where HINTS ${folders} ${folder})
    if(NOT folder)
      message(NOTICE "No ${header} was found, so tbrun is built without CUDA")
      return()
    endif()
    list(APPEND folders ${folder})
  endforeach()

  list(REMOVE_DUPLICATES folders)
  add_library(tb_cuda_headers INTERFACE)
  target_include_directories(tb_cuda_headers SYSTEM INTERFACE ${folders})
endfunction()

if(TB_CUDA)
  tb_find_cuda_headers()
endif()
