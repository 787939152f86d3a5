tb_unit_test(comm_test LINK tb_comm)

add_test(NAME comm_test_on_three_ranks
         COMMAND ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe --bind-to none -np 3
                 $<TARGET_FILE:comm_test> --gtest_brief=1)
