tb_unit_test(data_test LINK tb_data)
