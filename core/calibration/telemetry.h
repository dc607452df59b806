#pragma once

#include <optional>
#include <span>

#include "core/calibration/readings.h"

// The constants that DCGM telemetry shows directly.
namespace meshplan {

// The speed spread of `cluster`, moved toward the spread of tensor activity between GPUs that do
// like work. Nothing if no two GPUs can be compared.
std::optional<double> MeasuredSpeedSpread(std::span<const Readings> files, const Cluster& cluster);

// The context that explains the framebuffer use beside the runs that it was sampled from. Warns of
// telemetry that cannot be used so.
std::optional<double> MeasuredContextBytes(std::span<const Readings> files, const Cluster& cluster,
                                           Warnings& warnings);

}  // namespace meshplan
