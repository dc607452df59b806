#pragma once

#include "client/cli/views/view.h"
#include "meshplan/v1/planner.pb.h"

namespace meshplan::cli {

Lines InspectView(const v1::InspectResponse& response);

Lines CatalogView(const v1::ListCatalogResponse& response);

}  // namespace meshplan::cli
