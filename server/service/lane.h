#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

namespace meshplan::server {

// Admission for one kind of call: a few run, a few more wait in order, and the rest are refused.
class Lane {
 public:
  Lane(int max_running, int max_queued) : max_running_(max_running), max_queued_(max_queued) {}

  // False at once if the queue is full, or after `wait_seconds` in it. Otherwise Leave must follow.
  [[nodiscard]] bool Enter(double wait_seconds);
  void Leave();

  // Returns when no call runs or waits.
  void AwaitIdle();

  int running() const;
  int queued() const;

 private:
  const int max_running_;
  const int max_queued_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  int running_ = 0;
  std::list<bool*> queue_;  // each waiter's "admitted"
};

}  // namespace meshplan::server
