// Which ranks talk to each other, in Megatron's numbering.
import type { ClusterSpec, Layout } from "../api/messages";

/** Rank 0's group in one dimension is ranks 0, stride, 2 stride and so on. */
export interface Group {
  name: string;
  size: number;
  stride: number;
}

/** From sizes, innermost first. */
function nested(sizes: Record<string, number>): Group[] {
  let stride = 1;
  return Object.entries(sizes).map(([name, size]) => {
    const group = { name, size, stride };
    stride *= size;
    return group;
  });
}

export function groupsOf({ tp, cp, dp, pp, ep, etp, pp_before_dp }: Layout): Group[] {
  const dense = nested(pp_before_dp ? { tp, cp, pp, dp } : { tp, cp, dp, pp });
  return [...dense, ...nested({ etp, ep })].filter(({ size }) => size > 1);
}

export const placeIn = ({ size, stride }: Group, rank: number): number =>
  Math.floor(rank / stride) % size;

export const holds = ({ size, stride }: Group, rank: number): boolean =>
  rank % stride === 0 && rank < size * stride;

export function nodesOf({ size, stride }: Group, gpusPerNode: number): number {
  return Math.min(size, Math.floor(((size - 1) * stride) / gpusPerNode) + 1);
}

/** The fastest tier that no group of this dimension leaves. */
export function linkOf({ size, stride }: Group, gpus: number, { tiers }: ClusterSpec): string {
  const tier = tiers.find((each) => gpus <= each.gpus || each.gpus % (size * stride) === 0);
  return (tier ?? tiers.at(-1))?.name ?? "";
}
