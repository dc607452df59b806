#include "core/cluster/catalog_constants.h"

#include <yaml-cpp/yaml.h>

#include <array>
#include <stdexcept>

#include "core/base/embedded_file.h"

namespace meshplan {

std::span<const EmbeddedFile> EmbeddedConstants();

namespace {

constexpr std::array<absl::string_view, 7> kSections = {"volta", "ampere", "ada", "hopper", "blackwell", "cdna3", "tpu"};

using ByArchitecture = std::array<Constants, kSections.size()>;

// The files are compiled in and tested, so a fault in them is a bug and not bad input.
ByArchitecture Overlay(absl::string_view file_name, ByArchitecture constants) {
  for (const EmbeddedFile& file : EmbeddedConstants()) {
    if (file.name != file_name) continue;
    const YAML::Node root = YAML::Load(std::string(file.contents));
    for (size_t i = 0; i < kSections.size(); ++i) {
      for (const absl::string_view section : {absl::string_view("shared"), kSections[i]}) {
        for (const auto& entry : root[std::string(section)]) {
          const absl::Status status = SetConstant(entry.first.Scalar(), entry.second.as<double>(), constants[i]);
          if (!status.ok()) throw std::logic_error(status.ToString());
        }
      }
    }
  }
  return constants;
}

const ByArchitecture& Priors() {
  static const ByArchitecture kPriors = Overlay("priors.yaml", {});
  return kPriors;
}

}  // namespace

absl::string_view SectionOf(Architecture architecture) { return kSections[static_cast<size_t>(architecture)]; }

Constants PriorConstants(Architecture architecture) { return Priors()[static_cast<size_t>(architecture)]; }

Constants CatalogConstants(Architecture architecture) {
  static const ByArchitecture kFitted = Overlay("fitted.yaml", Priors());
  return kFitted[static_cast<size_t>(architecture)];
}

}  // namespace meshplan
