tb_library(tb_device LINK tb_artifact)
