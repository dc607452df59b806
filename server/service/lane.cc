#include "server/service/lane.h"

#include <chrono>

namespace meshplan::server {

bool Lane::Enter(double wait_seconds) {
  std::unique_lock lock(mutex_);
  if (running_ < max_running_) {
    ++running_;
    return true;
  }
  if (std::ssize(queue_) >= max_queued_) return false;
  bool admitted = false;
  const auto place = queue_.insert(queue_.end(), &admitted);
  changed_.wait_for(lock, std::chrono::duration<double>(wait_seconds), [&] { return admitted; });
  if (!admitted) queue_.erase(place);
  return admitted;
}

void Lane::Leave() {
  const std::scoped_lock lock(mutex_);
  // The slot passes straight to the first waiter, so that a newcomer cannot take it.
  if (queue_.empty()) {
    --running_;
  } else {
    *queue_.front() = true;
    queue_.pop_front();
  }
  changed_.notify_all();
}

void Lane::AwaitIdle() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return running_ == 0; });
}

int Lane::running() const {
  const std::scoped_lock lock(mutex_);
  return running_;
}

int Lane::queued() const {
  const std::scoped_lock lock(mutex_);
  return static_cast<int>(queue_.size());
}

}  // namespace meshplan::server
