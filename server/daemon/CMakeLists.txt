find_package(CLI11 CONFIG REQUIRED)

meshplan_library(daemon PUBLIC meshplan_http meshplan_rpc PRIVATE CLI11::CLI11 gRPC::grpc++_reflection)
