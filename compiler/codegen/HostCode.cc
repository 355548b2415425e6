#include "compiler/codegen/HostCode.h"

#include "compiler/codegen/NativeImage.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/IR/Module.h"

using namespace mlir;

namespace dtc::compiler {

void registerHostCodeDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, cf::ControlFlowDialect, LLVM::LLVMDialect, math::MathDialect,
                  scf::SCFDialect, vector::VectorDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

static std::string functionName(int64_t number) { return "kernel" + std::to_string(number); }

int64_t HostCode::add(OwningOpRef<func::FuncOp> function) {
  const auto [entry, isNew] =
      numbers.try_emplace(structuralKeyOf(function->getBody()), numbers.size());
  if (isNew) {
    function->setSymName(functionName(entry->second));
    module->push_back(function.release());
  }
  return entry->second;
}

/// Polynomials vectorize, and leave the code with no library to call.
static LogicalResult approximateMath(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  populateMathPolynomialApproximationPatterns(patterns);
  if (failed(applyPatternsGreedily(module, std::move(patterns))))
    return failure();
  // A strict fused multiply-add would be a library call on hosts that lack the instruction.
  module.walk([](math::FmaOp fma) {
    fma.replaceAllUsesWith(Value(
        OpBuilder(fma).create<LLVM::FMulAddOp>(fma.getLoc(), fma.getA(), fma.getB(), fma.getC())));
    fma.erase();
  });
  return success();
}

static LogicalResult convertToLlvmDialect(ModuleOp module) {
  const LLVMTypeConverter types(module.getContext());
  RewritePatternSet patterns(module.getContext());
  populateSCFToControlFlowConversionPatterns(patterns);
  vector::populateVectorBroadcastLoweringPatterns(patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  ub::populateUBToLLVMConversionPatterns(types, patterns);
  populateFuncToLLVMConversionPatterns(types, patterns);
  LLVMConversionTarget target(*module.getContext());
  target.addLegalOp<ModuleOp>();
  return applyFullConversion(module, target, std::move(patterns));
}

FailureOr<HostCode::Image> HostCode::compile() {
  if (failed(approximateMath(*module)) || failed(convertToLlvmDialect(*module)))
    return failure();
  llvm::LLVMContext context;
  const std::unique_ptr<llvm::Module> llvmModule = translateModuleToLLVMIR(*module, context);
  if (!llvmModule)
    return failure();
  auto native = compileToImage(*llvmModule);
  if (!native)
    return emitError(module->getLoc()) << "cannot generate code: " << toString(native.takeError());

  Image image;
  image.code.image = std::move(native->bytes);
  image.code.features = std::move(native->features);
  for (const int64_t number : llvm::seq(std::ssize(numbers)))
    image.offsets.push_back(native->offsets.at(functionName(number)));
  return image;
}

} // namespace dtc::compiler
