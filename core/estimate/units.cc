#include "core/estimate/units.h"

namespace meshplan {

Units::Units(const Model& model)
    : model_(model),
      kinds_(static_cast<int>(model.kinds.size())),
      before_((model.layers.size() + 1) * model.kinds.size()) {
  auto row = before_.begin();
  for (const int kind : model.layers) {
    row = std::copy_n(row, kinds_, row + kinds_) - kinds_;
    ++row[kind];
  }
}

}  // namespace meshplan
