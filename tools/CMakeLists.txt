tb_add_subdirectories()
