#include "compiler/interpreter/Frame.h"

#include <cmath>
#include <valarray>

using namespace mlir;
using namespace dtc::train;

namespace dtc::interpreter {
namespace {

/// The elements along a tensor's last axis.
using Line = std::valarray<double>;

/// `outer` has the coordinates along all other axes.
Line lineAt(const Tensor &tensor, Index outer = {}) {
  Shape index(outer);
  index.push_back(0);
  const Element *first = &tensor[index];
  Line line(tensor.shape.back());
  for (size_t i = 0; i < line.size(); ++i)
    line[i] = first[i].real;
  return line;
}

void addToLine(Tensor &tensor, Index outer, const Line &line) {
  Shape index(outer);
  index.push_back(0);
  Element *first = &tensor[index];
  for (size_t i = 0; i < line.size(); ++i)
    first[i].real += line[i];
}

/// Sets a tensor line by line.
void defineLines(Frame &frame, Value value, function_ref<Line(Index outer)> line) {
  Tensor result = frame.zerosLike(value);
  forEachIndex(ArrayRef(result.shape).drop_back(),
               [&](Index outer) { addToLine(result, outer, line(outer)); });
  frame.set(value, std::move(result));
}

double dot(const Line &lhs, const Line &rhs) { return (lhs * rhs).sum(); }
double mean(const Line &line) { return line.sum() / static_cast<double>(line.size()); }
double logSumExp(const Line &line) {
  return line.max() + std::log(std::exp(line - line.max()).sum());
}
bool isBelow(int64_t index, int64_t limit) { return index >= 0 && index < limit; }

/// What dropout multiplies one element of a tensor of this shape by.
double dropoutFactor(const Frame &frame, Value key, double rate, ArrayRef<int64_t> shape,
                     Index index) {
  if (!key)
    return 1;
  return frame.uniform(key, shape, index) >= static_cast<float>(rate) ? 1 / (1 - rate) : 0;
}

void interpret(LinearOp op, Frame &frame) {
  const Tensor &input = frame[op.getInput()];
  const Tensor &weight = frame[op.getWeight()];
  bool inOut = op.getInOut();
  frame.define(op, [&](Index index) {
    int64_t out = index.back();
    Line line = lineAt(input, index.drop_back());
    double sum = op.getBias() ? frame[op.getBias()][{out}].real : 0;
    for (int64_t in = 0; in < input.shape.back(); ++in)
      sum += line[in] * (inOut ? weight[{in, out}] : weight[{out, in}]).real;
    return sum;
  });
}

void interpret(EmbeddingOp op, Frame &frame) {
  const Tensor &table = frame[op.getTable()];
  const Tensor &indices = frame[op.getIndices()];
  frame.define(op, [&](Index index) {
    int64_t row = indices[index.drop_back()].integer;
    return isBelow(row, table.shape.front()) ? table[{row, index.back()}].real : NAN;
  });
}

void interpret(ScatterAddOp op, Frame &frame) {
  Tensor table = frame[op.getTable()];
  const Tensor &indices = frame[op.getIndices()];
  forEachIndex(indices.shape, [&](Index index) {
    int64_t row = indices[index].integer;
    if (isBelow(row, table.shape.front()) && op.getPadding() != row)
      addToLine(table, {row}, lineAt(frame[op.getUpdates()], index));
  });
  frame.set(op, std::move(table));
}

void interpret(LayerNormOp op, Frame &frame) {
  Line weight = lineAt(frame[op.getWeight()]);
  Line bias = op.getBias() ? lineAt(frame[op.getBias()]) : Line(weight.size());
  defineLines(frame, op, [&](Index outer) -> Line {
    Line x = lineAt(frame[op.getInput()], outer);
    x -= mean(x);
    return (x / std::sqrt(mean(x * x) + op.getEpsilon()) * weight) + bias;
  });
}

void interpret(RmsNormOp op, Frame &frame) {
  Line weight = lineAt(frame[op.getWeight()]);
  defineLines(frame, op, [&](Index outer) -> Line {
    Line x = lineAt(frame[op.getInput()], outer);
    return x / std::sqrt(mean(x * x) + op.getEpsilon()) * weight;
  });
}

void interpret(SoftmaxOp op, Frame &frame) {
  defineLines(frame, op, [&](Index outer) -> Line {
    Line x = lineAt(frame[op.getInput()], outer);
    return std::exp(x - logSumExp(x));
  });
}

void interpret(CrossEntropyOp op, Frame &frame) {
  const Tensor &logits = frame[op.getLogits()];
  const Tensor &labels = frame[op.getLabels()];
  double sum = 0;
  double count = 0;
  forEachIndex(labels.shape, [&](Index index) {
    int64_t label = labels[index].integer;
    if (label == kIgnoredLabel)
      return;
    Line line = lineAt(logits, index);
    sum += isBelow(label, logits.shape.back()) ? logSumExp(line) - line[label] : NAN;
    ++count;
  });
  frame.define(op, [&](Index) { return count == 0 ? 0 : sum / count; });
}

double frequencyOf(RotaryOp op, int64_t pair, int64_t pairs) {
  if (std::optional<double> base = op.getBase())
    return 1 / std::pow(*base, static_cast<double>(pair) / static_cast<double>(pairs));
  return cast<FloatAttr>(op.getFrequenciesAttr()[pair]).getValueAsDouble();
}

void interpret(RotaryOp op, Frame &frame) {
  const Tensor &input = frame[op.getInput()];
  int64_t half = input.shape.back() / 2;
  defineLines(frame, op, [&](Index outer) {
    Line line = lineAt(input, outer);
    for (int64_t i = 0; i < half; ++i) {
      float turn = static_cast<float>(outer[1]) * static_cast<float>(frequencyOf(op, i, half));
      double angle = op.getInverse() ? -turn : turn;
      double x = line[i];
      double y = line[i + half];
      line[i] = (x * std::cos(angle)) - (y * std::sin(angle));
      line[i + half] = (y * std::cos(angle)) + (x * std::sin(angle));
    }
    return line;
  });
}

void interpret(DropoutOp op, Frame &frame) {
  const Tensor &input = frame[op.getInput()];
  frame.define(op, [&](Index index) {
    double factor = dropoutFactor(frame, op.getRandomKey(), op.getRate(), shapeOf(op), index);
    return factor == 0 ? 0 : input[index].real * factor;
  });
}

/// What one query position of one head attends to.
struct Attending {
  Shape query;
  /// The query's place in the log-sum-exp.
  Shape row;
  /// For each key position that it sees: the place in key and value, the score and the dropout.
  std::vector<Shape> keys;
  Line scores;
  Line dropout;
};

/// A size of 1 stands for all places along its axis.
double maskAt(const Tensor &mask, Shape index) {
  for (auto [place, size] : llvm::zip_equal(index, mask.shape))
    place %= size;
  return mask[index].real;
}

/// For `train.attention` and its gradient. Leaves out the queries that see no key.
void forEachQuery(auto op, const Frame &frame, function_ref<void(const Attending &)> visit) {
  const Tensor &query = frame[op.getQuery()];
  const Tensor &key = frame[op.getKey()];
  int64_t groupSize = query.shape[2] / key.shape[2];
  int64_t heads = std::max(op.getAllHeads(), query.shape[2]);
  Shape weights = {shapeOf(op.getQuery())[0], heads, query.shape[1], key.shape[1]};
  forEachIndex(ArrayRef(query.shape).drop_back(), [&](Index outer) {
    auto [batch, position, head] = std::tuple(outer[0], outer[1], outer[2]);
    int64_t seen = op.getCausal() ? position + 1 : key.shape[1];
    Attending at{Shape(outer), {batch, head, position}, {}, Line(seen), Line(seen)};
    for (int64_t j = 0; j < seen; ++j) {
      at.keys.push_back({batch, j, head / groupSize});
      at.scores[j] = op.getScale() * dot(lineAt(query, outer), lineAt(key, at.keys.back()));
      if (op.getMask())
        at.scores[j] += maskAt(frame[op.getMask()], {batch, head, position, j});
      at.dropout[j] = dropoutFactor(frame, op.getRandomKey(), op.getRate(), weights,
                                    {batch, head, position, j});
    }
    if (llvm::any_of(at.scores, [](double score) { return score != -INFINITY; }))
      visit(at);
  });
}

void interpret(AttentionOp op, Frame &frame) {
  const Tensor &value = frame[op.getValue()];
  Tensor output = frame.zerosLike(op.getOutput());
  Tensor logSums = frame.zerosLike(op.getLogSumExp());
  forEachQuery(op, frame, [&](const Attending &at) {
    logSums[at.row] = logSumExp(at.scores);
    // Beside a mask as low as -1e38, the log-sum-exp has no digits left for the sum.
    Line weights = std::exp(at.scores - at.scores.max());
    weights *= at.dropout / weights.sum();
    for (auto [j, place] : llvm::enumerate(at.keys))
      addToLine(output, at.query, weights[j] * lineAt(value, place));
  });
  frame.setAll(op.getResults(), {output, logSums});
}

/// Reads the saved output and log-sum-exp, as kernels do, so that it shows if they are lost.
void interpret(AttentionGradientOp op, Frame &frame) {
  Tensor queries = frame.zerosLike(op.getQueryGradient());
  Tensor keys = frame.zerosLike(op.getKeyGradient());
  Tensor values = frame.zerosLike(op.getValueGradient());
  forEachQuery(op, frame, [&](const Attending &at) {
    Line softmax = std::exp(at.scores - frame[op.getLogSumExp()][at.row].real);
    Line incoming = lineAt(frame[op.getOutputGradient()], at.query);
    double average = dot(incoming, lineAt(frame[op.getOutput()], at.query));
    for (auto [j, place] : llvm::enumerate(at.keys)) {
      double ofWeight = at.dropout[j] * dot(incoming, lineAt(frame[op.getValue()], place));
      double ofProduct = op.getScale() * softmax[j] * (ofWeight - average);
      addToLine(queries, at.query, ofProduct * lineAt(frame[op.getKey()], place));
      addToLine(keys, place, ofProduct * lineAt(frame[op.getQuery()], at.query));
      addToLine(values, place, softmax[j] * at.dropout[j] * incoming);
    }
  });
  frame.setAll(op.getResults(), {queries, keys, values});
}

} // namespace

void OpTable::addLayerOps() {
  add<LinearOp, EmbeddingOp, ScatterAddOp, LayerNormOp, RmsNormOp, SoftmaxOp, CrossEntropyOp,
      RotaryOp, DropoutOp, AttentionOp, AttentionGradientOp>(
      [](auto op, Frame &frame) { interpret(op, frame); });
}

} // namespace dtc::interpreter
