#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "core/base/status.h"
#include "server/handlers/stopwatch.h"
#include "server/service/log.h"

namespace meshplan::server {

// A value that comes from files and follows them: it is at most a second old when it is used. If
// they turn unreadable, as they may while being replaced, the last good value stays.
template <class Value>
class Reloading {
 public:
  using Loader = std::function<absl::StatusOr<Value>()>;

  Reloading(Value first, Loader load, Log log)
      : load_(std::move(load)),
        log_(std::move(log)),
        value_(std::make_shared<Value>(std::move(first))) {}

  std::shared_ptr<Value> Get() {
    const std::scoped_lock lock(mutex_);
    if (age_.seconds() < 1) return value_;
    age_ = {};
    absl::StatusOr<Value> loaded = load_();
    if (!loaded.ok() && loaded.status() != last_status_) {
      log_.Write(LogLevel::kWarn, "reload_failed", {{"error", loaded.status().message()}});
    }
    last_status_ = loaded.status();
    if (loaded.ok()) value_ = std::make_shared<Value>(*std::move(loaded));
    return value_;
  }

 private:
  Loader load_;
  Log log_;
  std::mutex mutex_;
  Stopwatch age_;
  absl::Status last_status_;
  std::shared_ptr<Value> value_;
};

}  // namespace meshplan::server
