tb_tablegen(passes.h.inc passes.td -gen-pass-decls -name Transform)

tb_library(tb_transforms GENERATED passes.h.inc LINK tb_dialect tb_codegen_common)
