add_library(round_up MODULE round_up.cpp)
set_target_properties(round_up PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/lib)
