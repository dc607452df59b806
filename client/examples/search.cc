// Plans Llama 3 70B on 64 H100s. Usage: search_example [HOST:PORT]
// To build it against an installed meshplan: find_package(meshplan), and link meshplan::client.
#include <meshplan/client.h>

#include <iostream>

int main(int argc, char** argv) {
  meshplan::client::Options options;
  if (argc > 1) options.address = argv[1];
  const auto client = meshplan::client::Client::Connect(options);

  meshplan::v1::SearchRequest request;
  request.mutable_model()->set_name("llama3-70b");
  request.mutable_cluster()->set_name("dgx-h100");
  request.mutable_gpus()->add_counts(64);
  request.mutable_job()->set_seq_length(8192);
  request.mutable_job()->set_global_batch_size(128);

  const auto reply = client.ok() ? client->Search(request) : client.status();
  if (!reply.ok()) {
    std::cerr << reply.status().message() << "\n";
    return 1;
  }
  for (const meshplan::v1::Plan& plan : reply->plans()) {
    std::cout << "TP " << plan.layout().tp() << ", PP " << plan.layout().pp() << ": "
              << plan.time().step_seconds() << " s a step\n";
  }
}
