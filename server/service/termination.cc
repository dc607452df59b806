#include "server/service/termination.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

namespace meshplan::server {
namespace {

// A signal may land on any thread, where little but a write is safe.
volatile std::sig_atomic_t termination_fd = -1;

void OnTermination(int /*signal*/) {
  const int saved = errno;
  eventfd_write(termination_fd, 1);
  errno = saved;
}

}  // namespace

absl::Status CatchTermination() {
  termination_fd = eventfd(0, EFD_CLOEXEC);
  if (termination_fd < 0) return absl::ErrnoToStatus(errno, "cannot watch for signals");
  struct sigaction action = {};
  action.sa_handler = OnTermination;
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  action.sa_flags |= SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
  // A reader of the log that goes away must not end the server.
  std::signal(SIGPIPE, SIG_IGN);
  return absl::OkStatus();
}

void AwaitTermination(bool or_end_of_input) {
  std::array<pollfd, 2> watched = {
      {{termination_fd, POLLIN, 0}, {or_end_of_input ? STDIN_FILENO : -1, POLLIN, 0}}};
  std::array<char, 512> ignored{};
  while (watched[0].revents == 0) {
    if (poll(watched.data(), watched.size(), -1) <= 0) continue;
    if (watched[1].revents != 0 && read(STDIN_FILENO, ignored.data(), ignored.size()) <= 0) return;
  }
}

}  // namespace meshplan::server
