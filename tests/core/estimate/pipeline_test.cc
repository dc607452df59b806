#include "core/estimate/pipeline.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "core/estimate/replay.h"
#include "core/estimate/schedule.h"

namespace meshplan {
namespace {

using enum Schedule;

std::vector<ChunkTime> EvenChunkTimes(const PipelineShape& shape) {
  return std::vector<ChunkTime>(shape.pp * shape.vpp, {1, 2, 1});
}

double EvenSeconds(const PipelineShape& shape) {
  return Pipeline(shape).Seconds(EvenChunkTimes(shape), 0);
}

double MicrobatchesInFlight(const PipelineShape& shape, int rank) {
  return Pipeline(shape).PeakBytes(rank, std::vector<ChunkMemory>(shape.pp * shape.vpp, {1}));
}

// A legal shape with uneven chunks.
struct RandomPipeline {
  RandomPipeline(int seed, int most_groups) {
    std::mt19937 random(seed);
    const auto pick = [&](int least, int most) {
      return least + static_cast<int>(random() % (most - least + 1));
    };
    shape.schedule = static_cast<Schedule>(pick(0, 2));
    shape.pp = pick(2, 9);
    shape.vpp = shape.schedule == kDualPipe ? 2 : pick(1, 4);
    const bool grouped = shape.vpp > 1 && shape.schedule != kDualPipe;
    shape.group_size = shape.pp + (grouped ? pick(0, 1) * pick(0, 4) : 0);
    shape.microbatches = shape.group_size * pick(1, most_groups) +
                         (grouped ? pick(0, 1) * shape.pp : pick(0, shape.pp));
    send_seconds = pick(0, 5) / 10.0;
    for (int i = 0; i < shape.pp * shape.vpp; ++i) {
      const double forward = pick(30, 45) / 10.0;
      times.push_back({forward, 2 * forward, 0.8 * forward});
      bytes.push_back({1.0 * pick(1, 9), 1.0 * pick(0, 20), 1.0 * pick(0, 20)});
    }
  }

  PipelineShape shape;
  std::vector<ChunkTime> times;
  std::vector<ChunkMemory> bytes;
  double send_seconds;
};

TEST(Pipeline, EvenChunksGiveTheTextbookBubbles) {
  EXPECT_DOUBLE_EQ(EvenSeconds({kOneFOneB, 1, 1, 5}), 5 * 3);
  EXPECT_DOUBLE_EQ(EvenSeconds({kOneFOneB, 4, 1, 2}), (2 + 3) * 3);
  EXPECT_DOUBLE_EQ(EvenSeconds({kOneFOneB, 4, 1, 1001}), (1001 + 3) * 3);
  EXPECT_DOUBLE_EQ(EvenSeconds({kOneFOneB, 4, 3, 400, 4}), (400 * 3 + 3) * 3);
  EXPECT_DOUBLE_EQ(EvenSeconds({kZeroBubble, 4, 1, 16}), 16 * 3 + 3);
  EXPECT_DOUBLE_EQ(EvenSeconds({kDualPipe, 4, 2, 16}), 16 * 2 * 3 + 3);
}

TEST(Pipeline, SendsDelayOnlyOtherRanks) {
  const PipelineShape shape = {kOneFOneB, 3, 1, 1};
  EXPECT_DOUBLE_EQ(Pipeline(shape).Seconds(EvenChunkTimes(shape), 10), 3 * 3 + 4 * 10);
}

TEST(Pipeline, KeepsAsManyMicrobatchesAsTheSchedulesPublish) {
  for (int rank = 0; rank < 4; ++rank) {
    EXPECT_EQ(MicrobatchesInFlight({kOneFOneB, 4, 1, 64}, rank), 4 - rank);
    EXPECT_EQ(MicrobatchesInFlight({kOneFOneB, 4, 1, 2}, rank), std::min(4 - rank, 2));
    EXPECT_EQ(MicrobatchesInFlight({kOneFOneB, 4, 3, 60, 6}, rank), 2 * (3 - rank) + 2 * 6 + 1);
    EXPECT_EQ(MicrobatchesInFlight({kZeroBubble, 4, 1, 64}, rank), 4);
    EXPECT_EQ(MicrobatchesInFlight({kDualPipe, 4, 2, 64}, rank), 2 * 4 + 1);
  }
}

TEST(Pipeline, EveryPassRunsOnceAndAfterItsInput) {
  for (int seed = 0; seed < 200; ++seed) {
    RandomPipeline random(seed, 3);
    if (seed % 4 == 0) random.shape.microbatches = 1 + seed % 7;  // shapes that the rules refuse
    const int chunks = random.shape.pp * random.shape.vpp;
    std::vector<int> hops;
    std::vector<double> arrival, rank_free(random.shape.pp);
    for (const TimedPass& pass : Pipeline(random.shape).Timeline(random.times, 0)) {
      ASSERT_GE(pass.start_seconds, rank_free[pass.rank]) << seed;
      rank_free[pass.rank] = pass.end_seconds;
      if (pass.kind == PassKind::kWeightGrad) continue;
      hops.resize(std::max<size_t>(hops.size(), pass.microbatch + 1));
      arrival.resize(hops.size());
      const int hop = pass.kind == PassKind::kForward ? pass.chunk : 2 * chunks - 1 - pass.chunk;
      ASSERT_EQ(hops[pass.microbatch]++, hop) << seed;
      ASSERT_GE(pass.start_seconds, arrival[pass.microbatch]) << seed;
      arrival[pass.microbatch] = pass.end_seconds;
    }
    EXPECT_EQ(hops, std::vector<int>(std::max<size_t>(hops.size(), 1), 2 * chunks)) << seed;
  }
}

TEST(Pipeline, LongStepsAreCloseToAFullReplayAndAboveTheBound) {
  for (int seed = 0; seed < 300; ++seed) {
    const RandomPipeline random(seed, 40);
    const Pipeline pipeline(random.shape);
    const double full = Replay(random.shape, random.times, random.send_seconds);
    EXPECT_NEAR(pipeline.Seconds(random.times, random.send_seconds) / full, 1, 0.015) << seed;
    EXPECT_LE(pipeline.LowerBoundSeconds(random.times, random.send_seconds), full + 1e-6) << seed;
  }
}

TEST(Pipeline, PeakMatchesAPassByPassCount) {
  for (int seed = 0; seed < 300; ++seed) {
    const RandomPipeline random(seed, 8);
    if (random.shape.schedule == kZeroBubble && random.shape.vpp > 1) continue;
    std::vector<double> kept(random.shape.pp), peak(random.shape.pp);
    ForEachPass(random.shape, [&](const OrderedPass& pass) {
      const ChunkMemory& chunk = random.bytes[pass.chunk];
      const bool forward = pass.kind == PassKind::kForward;
      if (forward) kept[pass.rank] += chunk.kept_bytes;
      const double transient =
          forward ? chunk.forward_transient_bytes : chunk.backward_transient_bytes;
      peak[pass.rank] = std::max(peak[pass.rank], kept[pass.rank] + transient);
      if (pass.kind == PassKind::kWeightGrad || (!forward && !pass.defers_weight_grads)) {
        kept[pass.rank] -= chunk.kept_bytes;
      }
    });

    const Pipeline pipeline(random.shape);
    for (int rank = 0; rank < random.shape.pp; ++rank) {
      EXPECT_EQ(pipeline.PeakBytes(rank, random.bytes), peak[rank]) << seed;
      const PeakMoment moment = pipeline.Peak(rank, random.bytes);
      const ChunkMemory& running = random.bytes[moment.chunk];
      double bytes =
          moment.backward ? running.backward_transient_bytes : running.forward_transient_bytes;
      for (size_t i = 0; i < random.bytes.size(); ++i) {
        bytes += moment.in_flight[i] * random.bytes[i].kept_bytes;
      }
      EXPECT_EQ(bytes, peak[rank]) << seed;
    }
  }
}

TEST(Pipeline, TheLargestShapesStayBounded) {
  constexpr int kMicrobatches = 1 << 22;
  const PipelineShape shape = {kOneFOneB, 4, 1024, kMicrobatches, kMicrobatches};
  EXPECT_DOUBLE_EQ(EvenSeconds(shape), (1024.0 * kMicrobatches + 3) * 3);
  EXPECT_EQ(MicrobatchesInFlight(shape, 3), 1023.0 * kMicrobatches + 1);
  EXPECT_LE(Pipeline(shape).Timeline(EvenChunkTimes(shape), 0).size(), 1 << 16);
}

}  // namespace
}  // namespace meshplan
