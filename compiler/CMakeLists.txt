tb_add_subdirectories()

tb_library(tb_compiler LINK tb_transforms tb_codegen_cpu tb_codegen_llvm tb_artifact_writer)
