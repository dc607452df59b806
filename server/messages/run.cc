#include "core/estimate/run_cost.h"
#include "server/messages/fields.h"
#include "server/messages/inputs.h"
#include "server/messages/outputs.h"

namespace meshplan::server {
namespace {

void Copy(auto& message, Is<Run> auto& value) {
  FIELD(tokens);
  FIELD(checkpoint_seconds);
  FIELD(restart_seconds);
}

void Copy(auto& message, Is<RunCost> auto& value) {
  FIELD(steps);
  FIELD(days);
  FIELD(gpu_hours);
  FIELD(goodput);
  FIELD(checkpoint_interval_seconds);
}

}  // namespace

Run Read(const v1::Run& message) {
  Run run;
  Copy(message, run);
  if (message.has_price_per_gpu_hour()) run.price_per_gpu_hour = message.price_per_gpu_hour();
  return run;
}

void Write(const Run& run, v1::Run& message) {
  Copy(message, run);
  if (run.price_per_gpu_hour) message.set_price_per_gpu_hour(*run.price_per_gpu_hour);
}

void Write(const RunCost& cost, v1::RunCost& message) {
  Copy(message, cost);
  if (cost.cost) message.set_cost(*cost.cost);
}

}  // namespace meshplan::server
