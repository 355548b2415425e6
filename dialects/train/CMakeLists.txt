dtc_tablegen(dtc_train_generated Train.td
  TrainAttrs.cc.inc "-gen-attrdef-defs -attrdefs-dialect=train"
  TrainAttrs.h.inc "-gen-attrdef-decls -attrdefs-dialect=train"
  TrainDialect.cc.inc "-gen-dialect-defs -dialect=train"
  TrainDialect.h.inc "-gen-dialect-decls -dialect=train"
  TrainEnums.cc.inc -gen-enum-defs
  TrainEnums.h.inc -gen-enum-decls
  TrainOps.cc.inc -gen-op-defs
  TrainOps.h.inc -gen-op-decls)
dtc_tablegen(dtc_train_interfaces_generated TrainInterfaces.td
  TrainInterfaces.cc.inc -gen-op-interface-defs
  TrainInterfaces.h.inc -gen-op-interface-decls)

dtc_mlir_library(dtc_train_dialect
  SOURCES
    Attention.cc
    Control.cc
    Convolution.cc
    Dialect.cc
    Einsum.cc
    Indexing.cc
    Normalization.cc
    Pointwise.cc
    Pooling.cc
    Products.cc
    Reductions.cc
    Shaping.cc
    Sharding.cc
    Stages.cc
    Statistics.cc
    Structure.cc
    Syntax.cc
    Term.cc
    Types.cc
    Updates.cc
    Window.cc)
