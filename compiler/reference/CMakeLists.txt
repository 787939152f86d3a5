tb_library(tb_reference LINK tb_dialect)
