tb_library(tb_codegen_common LINK tb_dialect)
