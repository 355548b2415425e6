#include "dialects/train/Train.h"

namespace dtc::train {

Terms HandoffOp::differentiate(Term gradient) {
  return {gradient.builder().make<HandoffOp>(mlir::Value(gradient), getTo(), getFrom())};
}

} // namespace dtc::train
