#include "compiler/codegen/gpu/Ptx.h"

#include "compiler/codegen/KernelModule.h"

#include "llvm/Config/Targets.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace dtc::compiler {

/// With the default options, every multiply and add has a rounding mode, so ptxas cannot fuse them.
static Expected<std::unique_ptr<TargetMachine>> createMachine() {
  [[maybe_unused]] static const bool initialized = [] {
#if LLVM_HAS_NVPTX_TARGET
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
#endif
    return true;
  }();
  const Triple triple("nvptx64-nvidia-cuda");
  std::string problem;
  const Target *target = TargetRegistry::lookupTarget(triple, problem);
  if (!target)
    return createStringError("the CUDA back end needs an LLVM that has the NVPTX target");
  return std::unique_ptr<TargetMachine>(
      target->createTargetMachine(triple, "sm_80", "+ptx80", TargetOptions(), std::nullopt,
                                  std::nullopt, CodeGenOptLevel::Less));
}

void markAsKernel(Function &function, int threads) {
  function.setCallingConv(CallingConv::PTX_Kernel);
  function.setConvergent();
  function.addFnAttr("nvvm.maxntid", std::to_string(threads));
}

Expected<std::string> compileToPtx(Module &module) {
  auto machine = createMachine();
  if (!machine)
    return machine.takeError();
  // A thread has no vector unit. Once lanes are apart, what they share is computed once.
  if (Error error = optimize(module, **machine,
                             "function(nvvm-intr-range,early-cse,scalarizer,early-cse,"
                             "instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),"
                             "simplifycfg)"))
    return error;
  SmallString<0> text;
  raw_svector_ostream stream(text);
  legacy::PassManager passes;
  if ((*machine)->addPassesToEmitFile(passes, stream, nullptr, CodeGenFileType::AssemblyFile))
    return createStringError("LLVM cannot write PTX");
  passes.run(module);
  return std::string(text);
}

} // namespace dtc::compiler
