# lld's own package file also demands its programs and each of its other drivers.
find_path(LLD_INCLUDE_DIR lld/Common/Driver.h HINTS ${LLVM_INCLUDE_DIRS} REQUIRED)
find_library(LLD_ELF_LIBRARY lldELF HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(LLD_COMMON_LIBRARY lldCommon HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_package(ZLIB REQUIRED)

tb_library(tb_codegen_llvm
  LINK tb_codegen_cuda ${LLD_ELF_LIBRARY} ${LLD_COMMON_LIBRARY} ${ZSTD_LIBRARY} ZLIB::ZLIB)
target_include_directories(tb_codegen_llvm SYSTEM PRIVATE ${LLD_INCLUDE_DIR})
