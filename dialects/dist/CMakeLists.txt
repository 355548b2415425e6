dtc_tablegen(dtc_dist_generated Dist.td
  DistAttrs.cc.inc "-gen-attrdef-defs -attrdefs-dialect=dist"
  DistAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=dist"
  DistDialect.cc.inc "-gen-dialect-defs -dialect=dist"
  DistDialect.h.inc "-gen-dialect-decls -dialect=dist"
  DistEnums.cc.inc -gen-enum-defs
  DistEnums.h.inc -gen-enum-decls
  DistOps.cc.inc -gen-op-defs
  DistOps.h.inc -gen-op-decls)

dtc_mlir_library(dtc_dist_dialect SOURCES Dist.cc Ops.cc PUBLIC dtc_train_dialect)
