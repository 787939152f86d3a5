tb_tablegen(dialect.h.inc ops.td -gen-dialect-decls -dialect=tb)
tb_tablegen(dialect.cpp.inc ops.td -gen-dialect-defs -dialect=tb)
tb_tablegen(enums.h.inc ops.td -gen-enum-decls)
tb_tablegen(enums.cpp.inc ops.td -gen-enum-defs)
tb_tablegen(ops.h.inc ops.td -gen-op-decls)
tb_tablegen(ops.cpp.inc ops.td -gen-op-defs)

tb_library(tb_dialect
  GENERATED dialect.h.inc dialect.cpp.inc enums.h.inc enums.cpp.inc ops.h.inc ops.cpp.inc
  LINK tb_mlir)
