tb_unit_test(storage_test LINK tb_storage)
