meshplan_library(client PUBLIC meshplan_proto absl::status absl::statusor absl::strings)
add_library(meshplan::client ALIAS meshplan_client)
