dtc_tablegen(dtc_exec_generated Exec.td
  ExecDialect.cc.inc "-gen-dialect-defs -dialect=exec"
  ExecDialect.h.inc "-gen-dialect-decls -dialect=exec"
  ExecEnums.cc.inc -gen-enum-defs
  ExecEnums.h.inc -gen-enum-decls
  ExecOps.cc.inc -gen-op-defs
  ExecOps.h.inc -gen-op-decls
  ExecTypes.cc.inc "-gen-typedef-defs -typedefs-dialect=exec"
  ExecTypes.h.inc "-gen-typedef-decls -typedefs-dialect=exec")

dtc_mlir_library(dtc_exec_dialect SOURCES Exec.cc PUBLIC dtc_dist_dialect)
