#include "compiler/codegen/NativeImage.h"

#include "compiler/codegen/KernelModule.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/ExecutionEngine/RuntimeDyld.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

using namespace llvm;

namespace dtc::compiler {
namespace {

/// Naming just these, and not the CPU, lets a program move between hosts that share them.
std::vector<std::string> usefulHostFeatures() {
  const StringMap<bool> host = sys::getHostCPUFeatures();
  std::vector<std::string> features;
  for (const char *name : {"sse4.2", "avx", "avx2", "fma", "f16c", "bmi", "bmi2", "avx512f",
                           "avx512dq", "avx512bw", "avx512vl"})
    if (host.lookup(name))
      features.emplace_back(name);
  return features;
}

Expected<std::unique_ptr<TargetMachine>> createMachine(ArrayRef<std::string> features) {
  static const bool unavailable = InitializeNativeTarget() || InitializeNativeTargetAsmPrinter();
  const Triple triple(sys::getProcessTriple());
  std::string problem;
  const Target *target = TargetRegistry::lookupTarget(triple, problem);
  if (unavailable || !target || triple.getArch() != Triple::x86_64 || features.empty())
    return createStringError("the CPU back end needs an x86-64 host with SSE4.2");
  return std::unique_ptr<TargetMachine>(
      target->createTargetMachine(triple, "x86-64", "+" + join(features, ",+"), TargetOptions(),
                                  Reloc::PIC_, CodeModel::Small, CodeGenOptLevel::Less));
}

bool usesHalf(const Function &function) {
  return any_of(instructions(function), [](const Instruction &instruction) {
    return instruction.getType()->getScalarType()->isHalfTy();
  });
}

/// Lays an object's sections out one after another, so that all references are relative.
class FlatMemory : public RuntimeDyld::MemoryManager, public LegacyJITSymbolResolver {
public:
  /// Sections never move, so there must be room for all of them, and their padding, up front.
  explicit FlatMemory(size_t objectBytes)
      : storage(4 * objectBytes + 2 * kPage.value()),
        start(storage.data() + offsetToAlignedAddr(storage.data(), kPage)) {}

  ArrayRef<uint8_t> contents() const { return {start, used}; }

private:
  static constexpr Align kPage = Align::Constant<4096>();

  uint8_t *allocateCodeSection(uintptr_t size, unsigned alignment, unsigned, StringRef) override {
    const size_t offset = alignTo(used, std::max(alignment, 1U));
    used = offset + size;
    return start + used <= storage.data() + storage.size() ? start + offset : nullptr;
  }
  uint8_t *allocateDataSection(uintptr_t size, unsigned alignment, unsigned id, StringRef name,
                               bool) override {
    return allocateCodeSection(size, alignment, id, name);
  }
  bool allowStubAllocation() const override { return false; }
  void registerEHFrames(uint8_t *, uint64_t, size_t) override {}
  void deregisterEHFrames() override {}
  bool finalizeMemory(std::string *) override { return false; }
  JITSymbol findSymbol(const std::string &) override { return nullptr; }
  JITSymbol findSymbolInLogicalDylib(const std::string &) override { return nullptr; }

  std::vector<uint8_t> storage;
  uint8_t *start;
  size_t used = 0;
};

Error link(const MemoryBuffer &buffer, NativeImage &image) {
  auto object = object::ObjectFile::createObjectFile(buffer);
  if (!object)
    return object.takeError();
  FlatMemory memory(buffer.getBufferSize());
  RuntimeDyld linker(memory, memory);
  linker.loadObject(**object);
  linker.resolveRelocations();
  if (linker.hasError())
    return createStringError(linker.getErrorString());
  image.bytes = memory.contents().vec();
  for (const auto &[name, symbol] : linker.getSymbolTable())
    image.offsets[name] =
        static_cast<uint8_t *>(linker.getSymbolLocalAddress(name)) - memory.contents().data();
  return Error::success();
}

} // namespace

Expected<NativeImage> compileToImage(Module &module) {
  NativeImage image{.features = usefulHostFeatures()};
  auto machine = createMachine(image.features);
  if (!machine)
    return machine.takeError();
  if (!is_contained(image.features, "f16c") && any_of(module, usesHalf))
    return createStringError("float16 needs a CPU with F16C; bfloat16 does not");
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    function.addFnAttr("no-builtins");
    function.addFnAttr("tune-cpu", sys::getHostCPUName());
  }
  // The loops are already vectorized, so a light clean-up gains all that a full pipeline would.
  if (Error error =
          optimize(module, **machine,
                   "function(early-cse,loop-mssa(loop-rotate,licm),instsimplify,simplifycfg)"))
    return error;
  auto object = orc::SimpleCompiler(**machine)(module);
  if (!object)
    return object.takeError();
  if (Error error = link(**object, image))
    return error;
  return image;
}

} // namespace dtc::compiler
