#pragma once

#include <string>

#include "absl/status/status.h"
#include "meshplan/v1/cluster.pb.h"
#include "meshplan/v1/common.pb.h"
#include "meshplan/v1/model.pb.h"

// The server opens no path and no URL, so what a command line names is read here and sent along.
namespace meshplan::cli {

absl::Status LoadFile(const std::string& path, v1::File& file);

// A config.json, a folder that holds one, a Hub id, or a catalog name. Only OWNER/NAME that cannot
// be meant as a path, or hf:NAME, ever reaches the network.
absl::Status LoadModel(const std::string& source, v1::Model& model);

// A cluster file or a catalog name.
absl::Status LoadCluster(const std::string& source, v1::Cluster& cluster);

// A message in Protobuf's JSON mapping.
absl::Status LoadJson(const std::string& path, google::protobuf::Message& message);

}  // namespace meshplan::cli
