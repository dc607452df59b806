#pragma once

#include "absl/status/statusor.h"
#include "client/cli/commands/session.h"
#include "meshplan/v1/planner.pb.h"

// The parts of a request that take more than one flag to say.
namespace meshplan::cli {

// Joins Megatron's --recompute-granularity to its method, count and modules.
absl::Status SettleRecompute(const Arguments& arguments, v1::EstimateRequest& request);

absl::StatusOr<v1::EstimateRequest> ReadEstimateRequest(const Session& session);
absl::StatusOr<v1::SearchRequest> ReadSearchRequest(const Session& session);

// Asks for one of a search's plans again, with nothing left open.
v1::EstimateRequest RequestForPlan(const v1::SearchRequest& request,
                                   const v1::SearchResponse& response, const v1::Plan& plan);

}  // namespace meshplan::cli
