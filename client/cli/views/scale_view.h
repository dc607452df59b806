#pragma once

#include "client/cli/views/view.h"
#include "meshplan/v1/search.pb.h"

namespace meshplan::cli {

// The best plan of each GPU count, as a table and a curve. A long range is thinned to the most
// efficient count of each stretch unless `verbose`; the plan at `picked` always stays.
Lines ScaleView(const v1::SearchResponse& response, int picked, bool verbose);

// Throughput against GPUs, beside perfect scaling; nothing for a single count.
Lines ScalePlot(const v1::SearchResponse& response);

// Why some GPU counts have no plan, with like neighbours joined; nothing if all have one.
Lines CountsWithoutPlans(const v1::SearchResponse& response);

}  // namespace meshplan::cli
