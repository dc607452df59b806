#pragma once

#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/model/model.h"

namespace meshplan {

std::vector<std::string> CatalogModelNames();

// Letter case and punctuation do not matter. An unknown name suggests the closest.
absl::StatusOr<Model> CatalogModel(absl::string_view name);

}  // namespace meshplan
