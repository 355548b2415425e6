// A plugin for clang-tidy that keeps its checks out of system headers. It reports nothing there
// anyway, yet walking them is most of its time. From version 22 on it skips them by itself.

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ASTContext.h"
#include "clang/Frontend/FrontendPluginRegistry.h"

namespace dtc {
namespace {

class ScopeNarrower : public clang::ASTConsumer {
  void HandleTranslationUnit(clang::ASTContext &context) override {
    std::vector<clang::Decl *> ours;
    // The precompiled header holds nothing of dtc's, so it is left on disk.
    for (clang::Decl *declaration : context.getTranslationUnitDecl()->noload_decls())
      if (!context.getSourceManager().isInSystemHeader(declaration->getLocation()))
        ours.push_back(declaration);
    context.setTraversalScope(ours);
  }
};

class NarrowScope : public clang::PluginASTAction {
  ActionType getActionType() override { return AddBeforeMainAction; }
  bool ParseArgs(const clang::CompilerInstance &, const std::vector<std::string> &) override {
    return true;
  }
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance &,
                                                        llvm::StringRef) override {
    return std::make_unique<ScopeNarrower>();
  }
};

const clang::FrontendPluginRegistry::Add<NarrowScope> kPlugin("dtc-scope", "Skips system headers");

} // namespace
} // namespace dtc
