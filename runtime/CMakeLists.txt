# Decoding and augmenting samples is the only hot code that is not generated.
add_compile_options(-O3)

tb_add_subdirectories()
