#pragma once

#include "core/frameworks/megatron.h"
#include "meshplan/v1/layout.pb.h"
#include "server/handlers/sources.h"

// Precedence: the request's own fields, the script, the model, the saved plan, the defaults.
namespace meshplan::server {

// The job and the layout of an estimate, which have passed CheckLayout.
absl::StatusOr<Setup> ResolveSetup(const Sources& sources, const Cluster& cluster,
                                   const v1::Layout& layout, Notes& notes);

// The job of a search, which has passed CheckJob. A default batch is chosen to suit `gpus`.
absl::StatusOr<Job> ResolveJob(const Sources& sources, const Cluster& cluster, int gpus,
                               Notes& notes);

}  // namespace meshplan::server
