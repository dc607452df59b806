#pragma once

#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/model/model.h"

namespace meshplan {

// Reads the bytes of a Hugging Face config.json into a valid model.
absl::StatusOr<Model> ReadHfConfig(absl::string_view bytes, Warnings& warnings);

// The values of model_type that it reads, sorted.
std::vector<std::string> HfModelTypes();

}  // namespace meshplan
