#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace meshplan::server {

// "ListCatalog" is at "/v1/list-catalog".
std::string HttpPath(absl::string_view method_name);

// The HTTP API in OpenAPI 3.1, as JSON, from the .proto files and their comments.
const std::string& OpenApiDescription();

}  // namespace meshplan::server
