tb_unit_test(support_test LINK tb_support)
