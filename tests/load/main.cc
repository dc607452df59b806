#include <exception>
#include <iostream>
#include <map>
#include <string>

#include "tests/load/benchmarks.h"

int main(int argc, char** argv) {
  const std::map<std::string, bool (*)()> commands = {
      {"throughput", meshplan::load::Throughput},
      {"overload", meshplan::load::Overload},
      {"failover", meshplan::load::Failover},
      {"echo", meshplan::load::ServeEcho},
  };
  if (argc != 2 || !commands.contains(argv[1])) {
    std::cerr << "usage: load_benchmark throughput|overload|failover\n";
    return 2;
  }
  try {
    const bool met = commands.at(argv[1])();
    std::cout << (met ? "target met\n" : "target missed\n");
    return met ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "load_benchmark: " << error.what() << "\n";
    return 2;
  }
}
