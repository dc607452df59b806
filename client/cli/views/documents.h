#pragma once

#include <string>
#include <vector>

#include "meshplan/v1/plan.pb.h"

// Replies for other programs.
namespace meshplan::cli {

// Protobuf's JSON mapping, with the .proto field names and with default values.
std::string ReplyJson(const google::protobuf::Message& reply);

// The same with only the fields that are set.
std::string RequestJson(const google::protobuf::Message& request);

// A header and a row for each plan. Later releases add columns at the end only.
std::string PlansCsv(const std::vector<const v1::Plan*>& plans);

// The Trace Event format, which Perfetto opens: a track for each pipeline rank.
std::string TraceJson(const v1::Timeline& timeline);

}  // namespace meshplan::cli
