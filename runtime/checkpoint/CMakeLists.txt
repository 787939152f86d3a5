tb_library(tb_checkpoint LINK tb_comm tb_report)
