tb_library(tb_report LINK tb_device tb_support)
