#include "dtc/Model.h"

#include "compiler/builder/ModelIr.h"
#include "compiler/builder/TextLimits.h"
#include "compiler/builder/WeightMatching.h"
#include "dialects/train/Train.h"
#include "dtc/Error.h"
#include "runtime/io/File.h"
#include "runtime/io/MappedFile.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"

#include <deque>
#include <format>

namespace dtc {

Model::Model(compiler::ModelContents contents)
    : shared(std::make_shared<const compiler::ModelContents>(std::move(contents))) {}

Model Model::parse(std::string_view text, const std::string &name) {
  if (constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF"; text.starts_with(kByteOrderMark))
    text.remove_prefix(kByteOrderMark.size());
  compiler::checkTextLimits(text, name);

  compiler::ModelContents contents = {.source = std::string(text), .sourceName = name};
  const auto context = compiler::makeModelContext();
  auto module = compiler::parseModel(contents, *context);
  if (!module->lookupSymbol<mlir::func::FuncOp>(train::kModelFunction))
    throw InputError(std::format("{}: has no func.func @{}", name, train::kModelFunction.str()));
  compiler::listDeclarations(*module, contents);
  return Model(std::move(contents));
}

Model Model::load(const std::filesystem::path &file) {
  return parse(runtime::MappedFile(file).text(), file.string());
}

std::string Model::text() const {
  const auto context = compiler::makeModelContext();
  auto module = compiler::parseModel(*shared, *context);
  module.get()->setAttr(train::kVersionAttr,
                        mlir::Builder(context.get()).getI64IntegerAttr(train::kSyntaxVersion));
  std::string printed;
  llvm::raw_string_ostream stream(printed);
  module->print(stream, mlir::OpPrintingFlags().assumeVerified());
  return printed;
}

void Model::save(const std::filesystem::path &file) const {
  runtime::writeFileAtomically(file, text());
}

const std::vector<Declaration> &Model::inputs() const { return shared->inputs; }

const std::vector<Declaration> &Model::parameters() const { return shared->parameters; }

Model Model::withWeights(const std::filesystem::path &source,
                         const std::filesystem::path &aoa) const {
  compiler::ModelContents contents = *shared;
  contents.mapping.reset();
  contents.weightsInMemory.reset();
  if (!aoa.empty())
    contents.mapping = {.source = std::filesystem::absolute(source),
                        .name = aoa,
                        .statements = std::string(runtime::MappedFile(aoa).text())};
  contents.weights = compiler::matchWeights(contents, source);
  return Model(std::move(contents));
}

Model Model::withWeights(const TensorViews &tensors) const {
  struct Copies {
    std::deque<std::vector<std::byte>> bytes;
    TensorViews views;
  };
  const auto copies = std::make_shared<Copies>();
  for (const auto &[name, view] : tensors)
    copies->views[name] = {view.type, view.shape,
                           copies->bytes.emplace_back(view.bytes.begin(), view.bytes.end())};

  compiler::ModelContents contents = *shared;
  contents.mapping.reset();
  contents.weightsInMemory = {copies, &copies->views};
  contents.weights = compiler::matchWeights(contents, copies->views);
  return Model(std::move(contents));
}

} // namespace dtc
