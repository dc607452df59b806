#pragma once

#include <memory>

#include "grpcpp/impl/service_type.h"
#include "server/service/service.h"

namespace meshplan::server {

// meshplan.v1.Planner, for a gRPC server. `service` must outlive it.
std::unique_ptr<grpc::Service> MakePlannerService(Service& service);

}  // namespace meshplan::server
