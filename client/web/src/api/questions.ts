// The searches behind the page.
import { gpusOf, problemOf } from "../state/request";
import type { Inputs } from "../state/state";
import { pause, type Client } from "./client";
import { liveDetails, type Details } from "./details";
import type { SearchRequest, SearchResponse, View } from "./messages";
import type { Ask } from "./use_reply";

const SCALING_FACTORS = [1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8];
// The curve costs several searches, so it waits until a slider rests.
const SCALING_DELAY_MILLISECONDS = 250;
const MAX_GPUS = 2 ** 20;

export interface Answer {
  problem: SearchRequest;
  search: SearchResponse;
  details: Details;
}

export function askPlans(client: Client, inputs: Inputs, view: View | undefined): Ask<Answer> {
  return async (signal) => {
    const problem = problemOf(inputs);
    const search = await client.call("search", { ...problem, gpus: gpusOf(inputs), view }, signal);
    return { problem, search, details: liveDetails(client, problem) };
  };
}

/** Halvings and doublings of the count searched, as far as the cluster has whole nodes of them. */
function countsAround({ counts, resolved: { clusters } }: SearchResponse): number[] {
  const gpus = counts[0]?.gpus ?? 1;
  const perNode = clusters[0]?.gpus_per_node ?? 1;
  const most = clusters[0]?.max_gpus || MAX_GPUS;
  const isOffered = (count: number) =>
    Number.isInteger(count) && count <= most && (count < perNode || count % perNode === 0);
  return SCALING_FACTORS.map((factor) => factor * gpus).filter(
    (count) => count === gpus || isOffered(count),
  );
}

export function askScaling(client: Client, { problem, search }: Answer): Ask<SearchResponse> {
  // The default batch grows with the count, and the curve is for one job.
  const job = { ...problem.job, global_batch_size: search.resolved.job.global_batch_size };
  const gpus = { counts: countsAround(search) };
  return async (signal) => {
    await pause(SCALING_DELAY_MILLISECONDS);
    return client.call("search", { ...problem, job, gpus, view: "VIEW_PER_COUNT" }, signal);
  };
}
