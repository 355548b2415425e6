add_executable(dtc-lsp-server dtc-lsp-server.cc)
target_link_libraries(dtc-lsp-server PRIVATE dtc::compiler dtc_mlir dtc_options)
