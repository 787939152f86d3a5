# conda-forge has an iconv of its own, whose header hides that of the C library.
find_package(Iconv REQUIRED GLOBAL)
find_package(JPEG REQUIRED GLOBAL)
find_package(PNG REQUIRED GLOBAL)
find_package(Threads REQUIRED GLOBAL)
find_package(ZLIB REQUIRED GLOBAL)

tb_library(tb_data LINK tb_artifact tb_support Iconv::Iconv JPEG::JPEG PNG::PNG Threads::Threads ZLIB::ZLIB)
